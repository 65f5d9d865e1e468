import json

import pytest

from dualjudge.errors import InputError
from dualjudge.judging import PerCategory
from dualjudge.rubrics import format_criteria, read_criteria_file

TWO = [{"name": "Right", "weight": 3}, {"name": "Kind", "weight": 1}]


def read_criteria(path):
    return read_criteria_file(path)[0]


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "criteria.json"
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8-sig")
        return path

    return write


def file_with(criteria, **more):
    return {"format": 1, "categories": {"math": {"criteria": criteria, **more}}}


def test_a_file_written_by_hand_needs_only_names_and_weights(file):
    rubric = read_criteria(file(file_with(TWO)))["math"]
    assert rubric.weights == rubric.fuzzy_weights == (0.75, 0.25)
    assert (rubric.cr, rubric.consistent) == (0, True)


def test_letter_case_spaces_nulls_and_quoted_numbers_are_accepted(file):
    typed = [{"Name": " Right", "WEIGHT": "3", "description": None, "note": "Mine"}, TWO[1]]
    assert read_criteria(file({**file_with(typed), "format": "1"})) == read_criteria(
        file(file_with(TWO))
    )


def test_unknown_keys_are_named_in_one_warning_and_known_ones_in_none(file, caplog):
    clean = read_criteria(file(format_criteria(read_criteria(file(file_with(TWO))))))
    assert not caplog.messages
    criteria = [{**criterion, "priority": 1} for criterion in TWO]
    assert read_criteria(file({**file_with(criteria, scale=5), "owner": "me"})) == clean
    (warning,) = caplog.messages
    assert "criteria.json: unknown keys have no effect: 'owner', 'priority', 'scale'" in warning


def test_what_is_written_reads_back_the_same(file):
    criteria = [
        {**TWO[0], "fuzzy_weight": 1, "description": "正しい"},
        {**TWO[1], "fuzzy_weight": 1},
    ]
    rubrics = read_criteria(file(file_with(criteria, cr=0.4, cr_repaired=0.1)))
    assert (rubrics["math"].fuzzy_weights, rubrics["math"].cr) == ((0.5, 0.5), 0.4)
    assert read_criteria(file(format_criteria(rubrics))) == rubrics


def test_an_edited_fuzzy_weight_holds_with_or_without_an_edited_weight(file):
    content = json.loads(format_criteria(read_criteria(file(file_with(TWO)))))
    right, _ = content["categories"]["math"]["criteria"]
    right["fuzzy_weight"] = 0.25
    assert read_criteria(file(content))["math"].fuzzy_weights == (0.5, 0.5)
    right["weight"] = 1
    rubric = read_criteria(file(content))["math"]
    assert (rubric.weights, rubric.fuzzy_weights) == ((0.8, 0.2), (0.5, 0.5))


def test_only_the_category_all_is_a_fallback(file):
    content = file_with(TWO)
    with pytest.raises(InputError, match="no criteria for the category 'law'"):
        PerCategory(file(content)).rubric_of("law")
    content["categories"]["all"] = {"criteria": TWO[:1]}
    mode = PerCategory(file(content))
    assert [len(mode.rubric_of(name).criteria) for name in ("math", "Math", "law")] == [2, 2, 1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"format": 1,\n"categories": {,}}', "not valid JSON.*line 2"),
        ('{"categories": {"a": {}, "a": {}}}', "'a' appears twice"),
        ("[" * 100_000, "not valid JSON"),
        ([], "should be an object"),
        ({**file_with(TWO), "format": 2}, "format"),
        (file_with([]), "categories.math.criteria"),
        (file_with([{"name": "Right"}]), "criteria.0.weight is missing"),
        (file_with([{**TWO[0], "fuzzy_wieght": 1}]), "Write 'fuzzy_weight'"),
        (file_with([{"name": "Right", "weight": -1}]), "greater than or equal to 0"),
        (file_with([{"name": "Right", "weight": float("nan")}]), "weight"),
        (file_with([{"name": "Right", "weight": 0}]), "must be above 0"),
        (file_with([TWO[0], {"name": "right", "weight": 1}]), "same name"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_wrong_file_is_refused_with_its_cause(file, content, cause):
    with pytest.raises(InputError, match=f"criteria.json.*{cause}"):
        read_criteria(file(content))
