import re

import pytest

from dualjudge.report import Terminal
from tests.support.runs import data_file, rows


def has_row(out, *cells):
    return re.search(r"^" + r" +".join(map(re.escape, cells)) + r" *$", out, re.M)


def test_few_pairs_cannot_be_distinguished_from_chance(run):
    result = run(*data_file(rows(4)))
    assert "4 of 4 pairs scored." in result.out
    assert "right on 4 of 4 labelled pairs, which can't be told from chance" in result.out
    assert has_row(result.out, "dual", "100.0%", "39.8% to 100.0%", "can't tell", "2 / 2 / 0")
    assert has_row(result.out, "y", "2 labels", *["100.0%"] * 4, "15.8% to 100.0%")
    assert "rubrics" not in result.out, "the audit found nothing"
    assert "24 answered by the judge, 0 by the cache" in result.out
    assert "2,400 tokens in, 240 out; cost unknown" in result.out
    assert "4/4" in result.err, "the progress bar"


def test_enough_pairs_can_be_distinguished_from_chance(run):
    out = run(*data_file(rows(8))).out
    assert out.split("\n\n")[1].splitlines()[:3] == [
        "The dual verdict is right on 8 of 8 labelled pairs, better than chance.",
        "By the labels, A wins 50.0% (15.7% to 84.3%) and B 50.0%: can't tell which is ahead.",
        "Cohen's kappa is 1.00.",
    ]
    assert "win rate is" not in out


def test_a_judge_that_is_ahead_of_a_constant_guess_on_few_labels_needs_more(run):
    out = run(*data_file(rows(9))).out
    assert "more labels to show that the judge beats a constant guess: always saying A" in out


def test_with_no_labels_it_reports_win_rates(run):
    out = run(*data_file([{**row, "label": None} for row in rows(16)[::2]])).out
    assert "A's win rate is 100.0% (63.1% to 100.0%)." in out
    assert "accuracy" not in out


def test_a_run_that_scored_nothing_shows_no_metrics(run, server):
    server.script = lambda call: "Hmm."
    out = run().out
    assert "0 of 8 pairs scored, 8 failed." in out
    assert "%" not in out


def test_users_text_is_neither_markup_nor_an_escape(run):
    out = run(*data_file(rows(4, categories=["[/bold] :smile:", "\x1b[2Jgone"]))).out
    assert "[/bold] :smile:" in out
    assert "\x1b" not in out


def test_many_categories_are_cut_short_and_it_says_so(run):
    data = [{**row, "category": row["id"]} for row in rows(25)]
    assert "and 5 more in results.json" in run(*data_file(data), "aggregator=direct").out


def test_a_narrow_table_wraps_a_phrase_before_it_breaks_a_name(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "40")
    Terminal().table(["in", "on", "95%"], [["science", "12 labels, 1 unscored", "34.9% to 90.1%"]])
    assert has_row(capsys.readouterr().out, "science", "12 labels, 1", "34.9% to 90.1%")


@pytest.mark.parametrize("width", [20, 40, 80, 200])
@pytest.mark.parametrize("wide", [False, True])
def test_no_name_or_number_is_broken_or_dropped(monkeypatch, capsys, width, wide):
    monkeypatch.setenv("COLUMNS", str(width))
    names = ["claude-sonnet-4-5-20250929", "gpt-4o-mini-2024-07-18", "meta-llama/Llama-3.3-70B"]
    header = ["system", "standing", *names, "95% interval"]
    rows = [
        [name, "can't tell", *(f"{i}{j}.5% of 1,000" for j in range(3)), f"{i}.1% to 100.0%"]
        for i, name in enumerate(names)
    ]
    Terminal().table(header, rows, (0, 1), wide)
    lines = capsys.readouterr().out.splitlines()
    for name, _, *numbers in rows:
        own = [line for line in lines if line.startswith(name)]
        assert all(any(number in line for line in own) for number in numbers)
        assert any(name in line for line in lines if line.startswith("system"))
    assert width < 80 or max(map(len, lines)) <= width
