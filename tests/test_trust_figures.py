"""The script behind docs/trust.md, on JudgeBench's recorded verdicts."""

from scripts import trust_figures

# By JudgeBench's own scorer: knowledge, reasoning, math, coding, all.
PUBLISHED = {
    "gpt.o1-mini": "58.44 62.24 82.14 78.57 65.71",
    "gpt.skywork-gemma-27b": "59.74 66.33 83.93 50.00 64.29",
    "gpt.internlm2-20b": "62.34 69.39 66.07 50.00 63.43",
    "gpt.skywork-llama-8b": "59.09 64.29 76.79 50.00 62.29",
    "gpt.grm-gemma-2b": "62.99 53.06 64.29 54.76 59.43",
    "gpt.internlm2-7b": "56.49 61.22 71.43 50.00 59.43",
    "claude.claude-3-haiku": "37.66 29.41 32.35 9.68 32.22",
}


def test_the_vote_reproduces_every_cell_of_judgebenchs_table(public_data):
    found = {}
    for split in ("gpt", "claude"):
        found |= trust_figures.votes(*trust_figures.load(public_data / "judgebench", split))
    assert {name: " ".join(cells) for name, cells in found.items()} == PUBLISHED


def test_a_hundred_labels_make_a_panel_and_a_narrower_win_rate(public_data):
    means = trust_figures.over_draws(*trust_figures.load(public_data / "judgebench", "gpt"), 20)
    assert means["right: panel"] >= 0.77
    assert means["Brier score"] <= 0.165
    assert means["covers: corrected"] >= 0.93
    assert means["width: corrected"] < 0.95 * means["width: labels alone"]


def test_the_default_margin_asks_again_where_o1_mini_ties(public_data):
    pairs, judges = trust_figures.load(public_data / "judgebench", "gpt")
    o1_mini = next(judge for judge in judges if "o1-mini" in judge.name)
    right, _, asked = trust_figures.ordering(pairs, o1_mini, "adaptive", 0.25, seeds=2)
    assert right > 0.74
    assert 1.1 < asked < 1.25
