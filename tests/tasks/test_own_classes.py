"""Users' own classes, through the command line. This module is where Hydra finds them."""

import json

import pytest

from dualjudge.data import Row, Source
from dualjudge.judging import Aggregator
from dualjudge.llm import Provider, Reply
from tests.support.runs import rows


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
