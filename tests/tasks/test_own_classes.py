"""Users' own classes, through the command line. This module is where Hydra finds them."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from dualjudge.data import Row, Source
from dualjudge.judging import Aggregator
from dualjudge.llm import Provider, Reply
from tests.support.runs import data_file, rows


class Partisan(Provider):
    model = "partisan"

    def __init__(self, score, api_key):
        self.score, self.api_key, self.calls = score, api_key, 0

    async def complete(self, request):
        self.calls += 1
        return Reply(json.dumps({"score_a": self.score, "score_b": 5}))


class Constant(Aggregator):
    arms = ("constant",)
    uses_rubric = uses_direct = False

    def __init__(self, sort_key):
        self.margin = float(sort_key)

    def margins(self, evidence):
        return {"constant": self.margin}


class Counted(Source):
    def __init__(self, count):
        super().__init__()
        self.count = count

    def rows(self):
        return (Row(row, "a row") for row in rows(self.count))


@pytest.fixture
def own(command, tmp_path):
    for group, kind, keys in [
        ("provider", "Partisan", "score: 9\napi_key: ${oc.env:OWN_KEY,sk-first}"),
        ("aggregator", "Constant", "sort_key: 1"),
        ("data", "Counted", "count: 2"),
    ]:
        (tmp_path / "conf" / group).mkdir(parents=True)
        (tmp_path / "conf" / group / "own.yaml").write_text(f"_target_: {__name__}.{kind}\n{keys}")
    common = ("provider=own", "data=own", "orders=one", "tracking=none", "--config-dir=conf")
    return lambda *settings: command(*settings, *common)


def winners(result):
    return {list(record["verdicts"].values())[-1]["winner"] for record in result.records.values()}


def test_their_settings_never_share_a_folder_or_a_cached_reply(own):
    results = [
        own("aggregator=direct"),
        own("aggregator=direct", "provider.score=1"),
        own("aggregator=direct", "data.count=3"),
        own("aggregator=own"),
        own("aggregator=own", "aggregator.sort_key=-1"),
    ]
    assert [winners(result) for result in results] == [{"A"}, {"B"}, {"A"}, {"A"}, {"B"}]
    assert len({result.folder for result in results}) == len(results)
    assert results[2].results["usage"]["cached"] == 2


def test_their_key_is_not_saved_and_can_be_changed(own, monkeypatch):
    folder = own("aggregator=direct").folder
    assert "sk-first" not in (folder / "config.yaml").read_text()
    monkeypatch.setenv("OWN_KEY", "sk-second")
    assert own("aggregator=direct").folder == folder


@pytest.mark.parametrize("margin", ["nan", "2"])
def test_a_margin_out_of_range_is_a_bug_with_a_traceback_and_no_verdict(own, margin):
    result = own("aggregator=own", f"aggregator.sort_key={margin}")
    assert (result.status, result.folders) == (2, [])
    assert "Traceback" in result.err
    assert "not from -1 to 1" in result.err


EDITED = """
from dualjudge.judging import Aggregator
from dualjudge.tasks import JudgeTask
from edited_sign import SIGN

class Signed(Aggregator):
    arms, uses_rubric = ("signed",), False

    def margins(self, evidence):
        return {"signed": SIGN * evidence.direct}

class Task(JudgeTask):
    pass
"""


@pytest.fixture
def with_sign(run, monkeypatch):
    """Runs `edited.py`, having changed a module that it imports."""
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("edited.py").write_text(EDITED)
    for group, kind in {"aggregator": "Signed", "task": "Task"}.items():
        Path("conf", group).mkdir(parents=True)
        Path("conf", group, "edited.yaml").write_text(f"_target_: edited.{kind}")

    def with_sign(sign, *settings, group="aggregator"):
        Path("edited_sign.py").write_text(f"SIGN = {sign}")
        for name in ("edited", "edited_sign"):
            sys.modules.pop(name, None)
        return run("--config-dir=conf", *data_file(rows(8)), f"{group}=edited", *settings)

    return with_sign


def accuracy(result):
    return result.results["arms"]["signed"]["accuracy"]


def test_changed_code_gets_a_run_of_its_own_from_the_cache(with_sign, server):
    first = with_sign(1)
    (first.folder / ".code.json").unlink()  # As an earlier release stored it.
    server.calls.clear()
    assert with_sign(1, "cache=false").folder == first.folder
    changed = with_sign(-1)
    assert (accuracy(first), accuracy(changed)) == (1, 0)
    assert with_sign(1, "cache=false").folder == first.folder
    shutil.rmtree(first.folder)
    assert (with_sign(-1, "cache=false").folder, server.calls) == (changed.folder, [])


def test_a_changed_task_gets_a_run_of_its_own(with_sign):
    folders = [with_sign(sign, "data.max_samples=1", group="task").folder for sign in (1, -1, 1)]
    assert folders[0] == folders[2] != folders[1]


def test_shards_merge_only_with_those_of_the_same_code(with_sign, run):
    with_sign(1, "data.shard=1/2")
    later = [with_sign(-1, f"data.shard={number}/2").folder for number in (1, 2)]
    run("task=collect")
    merged = json.loads(Path(str(later[0]).removesuffix("-shard1of2"), "results.json").read_text())
    assert (merged["counts"]["scored"], merged["arms"]["signed"]["accuracy"]) == (8, 0)

    elsewhere = with_sign(-1, "data.shard=2/2", "output_dir=elsewhere").folder
    shutil.move(elsewhere, later[0].parent)
    collected = run("task=collect")
    assert "different versions of your code" in " ".join((collected.out + collected.err).split())


def test_a_certificate_does_not_outlive_the_code(with_sign):
    certificate = f"certify={with_sign(1, 'certify=0.5').folder}/certificate.json"
    assert with_sign(1, certificate).status == 0
    assert "differs in its code" in with_sign(-1, certificate).err
