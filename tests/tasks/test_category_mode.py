import json
import shlex
from pathlib import Path

import pytest

from tests.support.runs import data_file, rows

MINE = {"categories": {"all": {"criteria": [{"name": "Tact", "weight": 2}]}}}


def criteria_prompts(server):
    return sorted(call.prompt for call in server.calls if call.step == "criteria")


def test_a_rubric_is_written_once_for_each_category(run, server):
    result = run(*data_file(rows(12)), "mode=category", "mode.samples_per_category=4")
    assert server.steps == {"criteria": 2, "weights": 2, "comparison": 24, "direct": 24}
    assert [prompt.count("<question>") for prompt in criteria_prompts(server)] == [4, 4]
    saved = json.loads((result.folder / "criteria_config.json").read_text())
    assert (saved["format"], list(saved["categories"])) == (1, ["x", "y"])
    assert list(saved["categories"]["x"]["criteria"][0]) == [
        "name",
        "description",
        "weight",
        "fuzzy_weight",
        "as_written",
    ]
    assert result.results["cr"]["rubrics"] == 2


def test_the_questions_are_drawn_by_seed_from_the_whole_data(run, server):
    def drawn(data, *settings):
        server.calls.clear()
        common = ("mode=category", "mode.samples_per_category=3", "cache=false")
        run(*data_file(data), *common, *settings)
        return criteria_prompts(server)

    whole = drawn(rows(20), "task=criteria")
    assert drawn(rows(20)[::-1], "data.max_samples=2") == whole
    (only_one,) = drawn(rows(20), "data.max_samples=1", "project=other")
    assert only_one in whole
    assert drawn(rows(20), "task=criteria", "seed=1") != whole


def test_task_criteria_stops_at_a_file_that_can_be_edited_and_passed_back(run, server):
    data = data_file(rows(4))
    written = run(*data, "task=criteria")
    assert (written.status, set(server.steps)) == (0, {"criteria", "weights"})
    assert "69.2%" in written.out
    path = written.folder / "criteria_config.json"
    content = json.loads(path.read_text())
    content["categories"]["y"]["criteria"] = MINE["categories"]["all"]["criteria"]
    path.write_text(json.dumps(content))
    server.calls.clear()

    judged = run(*data, *shlex.split(written.out.splitlines()[-1]))

    assert server.steps == {"comparison": 8, "direct": 8}
    assert judged.records["p2"]["rubric"]["criteria"] == [{"name": "Tact", "description": ""}]
    assert judged.records["p2"]["rubric"]["weights"] == [1]


def edited(path, weights, without=()):
    """The settings for a copy of the file with these weights."""
    content = json.loads(path.read_text())
    for entry, weight in zip(content["categories"]["x"]["criteria"], weights, strict=True):
        entry["weight"] = weight or entry["weight"]
        for key in without:
            del entry[key]
    Path("mine.json").write_text(json.dumps(content))
    return *data_file(rows(1)), "mode=category", "mode.criteria_config=mine.json"


def test_an_edited_weight_reaches_every_arm_with_no_new_call(run, server):
    first = run(*data_file(rows(1)), "mode=category")
    path, judges = first.folder / "criteria_config.json", first.records["p0"]["rubric"]
    server.calls.clear()
    for typed in ([0.1, 0.2, 0.7], judges["weights"][::-1]):
        rubric = run(*edited(path, typed)).records["p0"]["rubric"]
        assert rubric["fuzzy_weights"] == rubric["weights"] == pytest.approx(typed)
    rubric = run(*edited(path, [None] * 3)).records["p0"]["rubric"]
    assert rubric["fuzzy_weights"] == pytest.approx(judges["fuzzy_weights"])
    assert rubric["fuzzy_weights"] != pytest.approx(rubric["weights"])
    assert server.calls == []


def test_in_an_earlier_releases_file_an_edit_that_would_be_ignored_is_refused(run):
    first = run(*data_file(rows(1)), "mode=category")
    path, old = first.folder / "criteria_config.json", ["as_written"]
    assert run(*edited(path, [None] * 3, old)).folder == run(*edited(path, [None] * 3)).folder
    for typed in ([None, None, 5], [0.1, 0.2, 0.7]):
        refused = run(*edited(path, typed, old))
        assert (refused.status, "Delete each fuzzy_weight" in refused.err) == (1, True)
    assert run(*edited(path, typed, old), "aggregator=crisp").status == 0
    rubric = run(*edited(path, typed, [*old, "fuzzy_weight"])).records["p0"]["rubric"]
    assert rubric["fuzzy_weights"] == pytest.approx(typed)

    edited(path, [None] * 3, old)
    Path("mine.json").replace(path)
    assert "was edited" not in run(*data_file(rows(2)), "mode=category").out


def test_a_criteria_file_is_identified_by_its_contents(run):
    def folder(name, content, **layout):
        Path(name).write_text(json.dumps(content, **layout))
        return run("mode=category", f"mode.criteria_config={name}", "data.max_samples=1").folder

    other = {"categories": {"all": {**MINE["categories"]["all"], "cr": 0.1}}}
    assert folder("a.json", MINE) == folder("b.json", MINE, indent=4) != folder("a.json", other)


def test_a_category_with_no_criteria_is_refused_before_any_call(run, server):
    Path("mine.json").write_text(json.dumps({"categories": {"x": MINE["categories"]["all"]}}))
    result = run(*data_file(rows(4)), "mode=category", "mode.criteria_config=mine.json")
    assert (result.status, server.calls) == (1, [])
    assert "no criteria for the category 'y'" in result.err


def test_new_rows_keep_the_rubric_of_their_category(run, server):
    run(*data_file(rows(2)), "mode=category")
    server.calls.clear()
    result = run(*data_file(rows(6)), "mode=category")
    assert server.steps == {"criteria": 1, "weights": 1, "comparison": 8, "direct": 8}
    assert list(json.loads((result.folder / "criteria_config.json").read_text())["categories"]) == [
        "x",
        "y",
    ]


def test_a_pair_that_moves_takes_its_new_categorys_rubric(run):
    data = rows(4)
    run(*data_file(data), "mode=category")
    data[0]["category"] = "y"
    assert run(*data_file(data), "mode=category").records["p0"]["rubric"]["category"] == "y"


def test_an_edit_in_place_is_neither_lost_nor_mixed_into_its_run(run):
    path = run("mode=category", "data.max_samples=1").folder / "criteria_config.json"
    path.write_text(json.dumps(MINE))
    result = run("mode=category")
    assert json.loads(path.read_text()) == MINE
    assert {len(record["rubric"]["criteria"]) for record in result.records.values()} == {3}
    assert "was edited" in result.out
    (result.folder / "rubrics.json").unlink()
    run("mode=category")
    assert json.loads(path.read_text()) == MINE


def test_a_category_whose_rubric_fails_fails_its_own_pairs_only(run, server):
    data = data_file(rows(8))
    server.script = lambda c: "Hmm." if c.step == "criteria" and "Question 2" in c.prompt else None
    failed = run(*data, "mode=category")
    assert (failed.status, failed.results["counts"]["failed"], server.steps["criteria"]) == (
        2,
        4,
        3,
    )
    assert "no rubric for the category 'y': criteria: unreadable" in failed.records["p2"]["error"]
    assert run(*data, "task=criteria").status == 2
    server.script = lambda call: None
    assert run(*data, "mode=category").status == 0
