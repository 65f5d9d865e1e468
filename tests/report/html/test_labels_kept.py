"""No path through the page loses a label, and a response's criteria can be marked one by one."""

import json
import shlex
from pathlib import Path

import pytest
from playwright.sync_api import expect

from dualjudge.data import Pair
from dualjudge.data.id_files import read_labels_files, score_label, winner_label
from tests.support.grading import bank_row, grade_settings, grades
from tests.support.pages import PHONE, opened, report_on
from tests.support.runs import data_file
from tests.tasks.test_calibrate import some_labelled, verdicts
from tests.tasks.test_review import QUICK, UNLABELLED, labels_file

PAIRS = [Pair(f"Question {i}?", "a", "b", f"p{i}") for i in range(4)]


def saved(page, read_label=winner_label):
    """Downloads the labels, and returns them with the last word of the page's command."""
    review = page.locator(".review")
    with page.expect_download() as download:
        review.get_by_role("button", name="Download labels").click()
    download.value.save_as(name := download.value.suggested_filename)
    (file,) = read_labels_files([Path(name)], read_label)
    return file, shlex.split(review.locator(".command").text_content())[-1]


def in_queue(page, keys, button="review queue"):
    """Returns the queue's heading at the start."""
    page.get_by_role("button", name=button).click()
    heading = page.get_by_role("dialog").locator("h2").text_content()
    page.keyboard.type(keys)
    page.keyboard.press("Escape")
    return heading


def elsewhere(page):
    page.evaluate("localStorage.clear()")
    page.goto("about:blank")


def test_in_another_browser_the_page_goes_on_from_the_runs_labels(run, report):
    settings = *data_file(UNLABELLED[:8]), *QUICK
    page = report(run(*settings))
    in_queue(page, "nHard\n121")
    opened(page, "p0")
    page.keyboard.press("t")
    first, labels = saved(page)
    with Path("labels.csv").open("a") as file:
        file.write("of other data,A,random,,,\n")
    elsewhere(page)

    page = report(run(*settings, labels))
    promise = page.get_by_text("It judges no pair again.")
    expect(promise).to_have_count(0)  # With no new label, the command retries any failure.
    assert in_queue(page, "t") == "Pair 4 of 8"
    expect(promise).to_be_visible()
    opened(page, "p0")
    page.keyboard.press("t")  # It takes the correction back, which is no loss.
    second, labels = saved(page)
    assert first.random.items() < second.random.items()
    assert (len(second.random), second.picked, second.notes) == (5, {}, first.notes)
    assert "Missing" not in run(*settings, labels).out
    elsewhere(page)

    page = report(run(*settings))
    expect(page.locator(".answer")).to_contain_text("Missing, and not counted: 5 labels")
    assert saved(page)[0].random == second.random


def test_each_person_keeps_a_file_and_an_edit_to_it_beats_the_browsers_older_label(run, report):
    settings = *data_file(UNLABELLED[:4]), *QUICK
    page = report(run(*settings, labels_file(dict.fromkeys(range(4), "A"))))
    page.get_by_label("Label as").select_option("another person, from the start")
    assert in_queue(page, "tt") == "Pair 1 of 4"
    mine, labels = saved(page)
    assert ([*mine.random.values()], labels) == (["tie"] * 2, "labels=[labels.csv,labels-2.csv]")

    path = Path("labels-2.csv")
    path.write_bytes(path.read_bytes().replace(b"tie", b"B", 1))
    result = run(*settings, labels)
    assert result.results["review"]["agreement"]["pairs"] == 2
    page.goto("about:blank")
    expect(report(result).locator(".review")).to_contain_text("from labels-2.csv on 1 label")
    assert [*saved(page)[0].random.values()] == ["B", "tie"]
    page.get_by_role("button", name="Use this browser's").click()
    assert saved(page)[0].random == mine.random


def test_people_who_take_turns_at_one_browser_keep_their_own_labels(run, report):
    settings = *data_file(UNLABELLED[:6]), *QUICK
    page = report(run(*settings))
    in_queue(page, "12")
    saved(page)
    Path("labels.csv").rename("first.csv")
    page = report(run(*settings, "labels=first.csv"))
    in_queue(page, "1")  # The run lacks this one, so the page asks, and is told to leave it.
    person = page.get_by_label("Label as")
    person.select_option("another person, from the start")
    assert in_queue(page, "tt") == "Pair 1 of 6"
    page.reload()
    second, labels = saved(page)
    assert ([*second.random.values()], labels) == (["tie"] * 2, "labels=[first.csv,labels-2.csv]")

    page = report(run(*settings, labels))
    expect(person).to_have_value("labels-2.csv")
    person.select_option("first.csv")
    first, labels = saved(page)
    assert (len(first.random), labels) == (3, "labels=[labels-2.csv,labels.csv]")
    assert "tie" not in first.random.values()


def test_labels_given_under_another_persons_name_can_be_taken_along(run, report):
    page = report(run(*data_file(UNLABELLED[:4]), *QUICK, labels_file({0: "A"})))
    in_queue(page, "tt")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_label("Label as").select_option("another person, from the start")
    assert [*saved(page)[0].random.values()] == ["tie"] * 2
    page.get_by_label("Label as").select_option("labels.csv")
    assert saved(page)[0].random == {"p0": "A"}


def test_a_double_click_labels_one_pair_and_a_correction_stays_beside_a_blind_label(report):
    page = report(report_on(PAIRS, [0.5, 0.5, 0.5, None]))
    for id_ in ("p0", "p1"):
        opened(page, id_)
        page.keyboard.type("bnThe judge erred\n")
    page.get_by_role("button", name="review queue").click()
    queue = page.get_by_role("dialog")
    queue.get_by_role("button", name="Tie").dblclick()
    expect(queue.locator("h2")).to_have_text("Pair 2 of 3")  # The failed pair is left out.
    for _ in range(2):
        expect(queue.get_by_label("Note")).to_have_value("")
        expect(queue.locator("[aria-pressed=true]")).to_have_count(0)
        page.keyboard.press("t")
    page.keyboard.press("Escape")
    opened(page, "p2").get_by_role("button", name="B is better").dblclick()

    file, _ = saved(page)
    ids = ["p0", "p1", "p2"]
    assert (file.random, file.picked) == (dict.fromkeys(ids, "tie"), dict.fromkeys(ids, "B"))
    assert file.notes == dict.fromkeys(ids[:2], "The judge erred")


def test_labels_that_the_released_page_left_in_the_browser_are_kept(report):
    page = report(report_on(PAIRS, [0.5] * 4))
    old = {"label": "B", "how": "random", "note": "Mine", "hash": PAIRS[1].text_hash}
    page.evaluate(
        """(mark) => localStorage.setItem(
            `dualjudge ${JSON.stringify([location.pathname, "", document.title])} p1`, mark)""",
        json.dumps(old),
    )
    page.reload()
    opened(page, "p1")
    page.keyboard.press("a")
    page.reload()
    file, _ = saved(page)
    assert (file.random, file.picked, file.notes) == ({"p1": "B"}, {"p1": "A"}, {"p1": "Mine"})


def test_the_pairs_that_a_panel_is_least_sure_of_reach_its_fit_from_the_page(command, report):
    verdicts("one")
    data = data_file(some_labelled(labelled=10))
    settings = "task=calibrate", "calibrate.judges=[one.jsonl]", "tracking=none", *data
    first = command(*settings, labels_file({i: "AB"[i % 2] for i in range(10, 30)}))
    page = report(first)
    assert in_queue(page, "111", "least sure") == "Pair 1 of 20"
    file, labels = saved(page)
    assert all(id_ in (first.folder / "label_next.csv").read_text() for id_ in file.picked)
    weights, panel = first.results["panel"]["weights"], command(*settings, labels).results["panel"]
    assert (panel["labels"]["used"], panel["labels"]["picked"]) == (30, 3)
    assert panel["weights"] != weights
    elsewhere(page)

    Path("round.csv").write_text("id,label\np59,B\n")
    page = report(command(*settings, "calibrate.picked=round.csv"))
    assert (saved(page)[0].random, len(file.random)) == (file.random, 20)


@pytest.mark.parametrize("size", [{}, PHONE], ids=["desktop", "phone"])
def test_the_queue_takes_a_mark_on_each_criterion_beside_the_answer(run, server, report, size):
    server.script = grades
    data = [bank_row(i, grounded=0, tone=1, invents=1, context="Long. " * 900) for i in range(3)]
    settings = grade_settings(data)
    page = report(run(*settings), **size)
    page.get_by_role("button", name="review queue").click()
    queue = page.get_by_role("dialog")
    for text in ("We are a bank", "Polite and calm", "3: neutral", "score, -0.5 to 1"):
        expect(queue).to_contain_text(text)
    expect(queue).to_contain_text("It is supported by context")
    assert "{context}" not in page.locator("body").inner_text()
    assert "On Tone" not in queue.text_content()
    expect(queue.locator("[aria-pressed=true]")).to_have_count(0)
    for key, name in (("0", "Not met"), ("1", "1: rude"), ("1", "Present")):
        button = queue.get_by_role("button", name=name)
        expect(button).to_be_in_viewport(ratio=0.9)
        expect(queue.get_by_text("Grounded=0")).to_be_in_viewport(ratio=0.9)
        assert button.get_attribute("aria-keyshortcuts") == key
        page.keyboard.press(key)
    page.keyboard.type("s-0.5\n")
    expect(queue.locator("h2")).to_have_text("Response 3 of 3")
    page.keyboard.press("0")
    page.keyboard.press("Escape")
    item = opened(page, "r0")
    item.get_by_text("Mark a criterion").click()
    item.get_by_role("button", name="Met", exact=True).click()

    expect(page.locator(".review")).to_contain_text("2 random, 1 picked. Partly marked")
    file, labels = saved(page, score_label)
    assert (len(file.marks), [*file.random.values()]) == (5, [-0.5])
    results = run(*settings, labels).results
    human = results["human"]
    assert (human["labelled"], human["offset"], results["corrections"]) == (2, 0, 1)
