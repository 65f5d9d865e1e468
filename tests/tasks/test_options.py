"""Every option of every group, and every two options together with a hosted judge."""

import json
import random
import re
from contextlib import ExitStack
from dataclasses import asdict
from itertools import combinations, product
from pathlib import Path

import pytest
import yaml

from dualjudge.cli import CONF
from dualjudge.llm import Local
from dualjudge.llm.hosted import SERVICES
from tests.support.runs import data_file, rows
from tests.support.services import KEY, SERVERS

OPTIONS = {
    "task": ["judge", "criteria", "estimate"],
    "provider": ["local", *SERVICES, "api_config"],
    "data": ["sample", "file", "hub", "judgebench"],
    "scale": ["1-10", "1-5"],
    "mode": ["per_sample", "category"],
    "method": ["batch", "sequential"],
    "aggregator": ["dual", "fuzzy", "crisp", "direct"],
    "tracking": ["none", "mlflow"],
    "orders": ["both", "one", "adaptive"],
    "reference": ["none", "solve"],
}
# These are refused with a message, which test_cli.py checks.
REFUSED = [{"task=criteria", "mode=per_sample"}, {"task=criteria", "aggregator=direct"}]

# The embedded judge takes seconds for each call. test_real_model.py has it write and use a rubric.
EMBEDDED = [
    "task=judge provider=local data=judgebench scale=1-10 mode=per_sample method=sequential"
    " aggregator=direct tracking=mlflow orders=one reference=none",
    "task=estimate provider=local data=sample scale=1-5 mode=category method=batch"
    " aggregator=dual tracking=none orders=adaptive reference=solve",
]

CHOICES = [
    [f"{group}={option}" for option in options if (group, option) != ("provider", "local")]
    for group, options in OPTIONS.items()
]
EVERY_TWO = {frozenset(two) for a, b in combinations(CHOICES, 2) for two in product(a, b)} - set(
    map(frozenset, REFUSED)
)


def allowed(choices):
    return not any(refused <= set(choices) for refused in REFUSED)


def covering():
    """A small set of combinations that includes every pair of options."""
    unmet, chosen, chance = set(EVERY_TWO), [], random.Random(0)
    while unmet:
        wanted = min(map(sorted, unmet))
        choices = [[c for c in group if c in wanted] or group for group in CHOICES]
        candidates = filter(allowed, (tuple(map(chance.choice, choices)) for _ in range(200)))
        best = max(candidates, key=lambda c: sum(frozenset(t) in unmet for t in combinations(c, 2)))
        unmet -= set(map(frozenset, combinations(best, 2)))
        chosen.append(best)
    return chosen


@pytest.fixture
def settings_for(monkeypatch):
    """The settings that point a hosted provider at a server with its own wire format."""
    with ExitStack() as servers:

        def settings_for(provider):
            kind = "gemini" if provider == "api_config" else provider
            server = servers.enter_context(SERVERS[kind]())
            if server.key_variable:
                monkeypatch.setenv(server.key_variable, KEY)
            Path("api_config.json").write_text(json.dumps({"default": {"type": kind}}))
            model = "mistral/fake" if provider == "litellm" else "fake"
            return [f"provider.model={model}", f"provider.base_url={server.url}"]

        yield settings_for


def test_the_list_of_options_is_complete():
    on_disk = {(path.parent.name, path.stem) for path in CONF.glob("*/*.yaml")}
    on_disk = {(group, option) for group, option in on_disk if group not in ("experiment", "task")}
    listed = {(group, option) for group, options in OPTIONS.items() for option in options}
    assert on_disk - listed == {("aggregator", "cascade")}  # It has its own tests, as tasks do.


@pytest.mark.parametrize(
    "choices",
    [
        *(pytest.param(choices, id=" ".join(choices)) for choices in covering()),
        *(pytest.param(line.split(), id=line, marks=pytest.mark.embedded) for line in EMBEDDED),
    ],
)
def test_options_work_together(command, settings_for, request, choices):
    chosen = dict(choice.split("=") for choice in choices)
    embedded = chosen["provider"] == "local"
    if embedded:
        settings = ["provider.model=HuggingFaceTB/SmolLM2-135M-Instruct", "provider.dtype=float32"]
        settings += ["provider.reason_words=0", "data.max_samples=1"]
    else:
        settings = [*settings_for(chosen["provider"]), "data.max_samples=2"]
    if chosen["data"] == "hub":
        request.getfixturevalue("hub")
        Path("lab/pairs").mkdir(parents=True)
        data_file(rows(2), "lab/pairs/train.jsonl")
        settings.append("data.path=lab/pairs")
    elif chosen["data"] != "sample":
        settings.append(data_file(rows(2))[1])

    result = command(*choices, *settings)

    assert result.status == 0, result
    estimate = chosen["task"] == "estimate"
    assert Path("outputs/mlflow.db").exists() == (chosen["tracking"] == "mlflow" and not estimate)
    assert "not tracked" not in result.out
    uses_rubric, uses_direct = (
        chosen["aggregator"] != "direct",
        chosen["aggregator"] in ("dual", "direct"),
    )
    categories = 3 if chosen["data"] == "sample" else 1
    if chosen["task"] != "criteria":
        categories = min(categories, 1 if embedded else 2)
    shared = chosen["mode"] == "category" and uses_rubric
    pairs = 0 if chosen["task"] == "criteria" else 1 if embedded else 2
    rubrics = categories if shared else pairs * uses_rubric
    orders = 2 if chosen["orders"] == "both" else 1
    calls = rubrics * (2 if chosen["method"] == "batch" else 4)
    steps = uses_rubric + uses_direct
    calls += pairs * (orders * steps + (chosen["reference"] == "solve"))
    second_orders = range(pairs + 1 if chosen["orders"] == "adaptive" else 1)
    if estimate:
        least = int(re.search(r"^calls +(\d+) ", result.out, re.M)[1])
        assert least in [calls + steps * count for count in second_orders]
        return
    if pairs and chosen["orders"] == "adaptive":
        calls += steps * sum(len(record["orders"]) - 1 for record in result.records.values())
    criteria = result.folder / "criteria_config.json"
    assert criteria.exists() == shared
    if shared:
        assert len(json.loads(criteria.read_text())["categories"]) == categories
    usage = result.results["usage"]
    assert usage["calls"] + usage["cached"] == calls
    if not pairs:
        return
    arms = (
        ["crisp", "fuzzy", "direct", "dual"]
        if chosen["aggregator"] == "dual"
        else [chosen["aggregator"]]
    )
    assert list(result.results["arms"]) == arms
    assert result.results["counts"]["scored"] == pairs
    if chosen["data"] != "sample" and not embedded:
        assert {arm["accuracy"] for arm in result.results["arms"].values()} == {1}


@pytest.mark.parametrize("scoring", ["1-5", "1-10"])
@pytest.mark.parametrize("comparison", ["1-5", "1-9"])
def test_the_four_mixes_of_scales_mean_the_same(run, server, scoring, comparison):
    result = run(*data_file(rows(1)), f"scale.scoring={scoring}", f"scale.comparison={comparison}")
    tops = {call.step: f"1-{call.top}" for call in server.calls if call.step != "criteria"}
    assert tops == {"direct": scoring, "weights": comparison, "comparison": comparison}
    verdicts = result.records["p0"]["verdicts"]
    ratio = 9 ** (5 / 9)
    assert verdicts["direct"]["margin"] == pytest.approx(5 / 9)
    assert verdicts["crisp"]["margin"] == pytest.approx((ratio - 1) / (ratio + 1))


def test_python_and_the_command_line_have_the_same_default_judge(command):
    shown = command("--cfg=job", "--resolve", "--package=provider").out
    assert yaml.safe_load(shown) == {"_target_": "dualjudge.llm.Local", **asdict(Local())}
