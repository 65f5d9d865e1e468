import html
import re

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from dualjudge.report.blocks import Facts, Notice, Report, Section, Table
from dualjudge.report.render.markdown import render_markdown

PARSER = MarkdownIt().enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>|&~#$!@-+=.:\n 1a", "GH-", "www.", "http://", "&amp;", "<b>", "1. ", "    "]
# What GitHub turns into a mention, a reference, a link or an emoji, once Markdown is rendered.
LIVE = re.compile(r"@\w|#\d|\bGH-\d|://|www\.|:\w+:")


def rendered(text):
    section = Section(text, [Facts(text, [text]), Table([text], [[text]], caption=text)], text)
    report = Report([text, text], sections=[section], notices=[Notice(text)])
    return PARSER.render(render_markdown(report))


@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
@example("@a #1 GH-2 a/b#3 http://c www.d.e f@g.h :x:")
@example("---")
@example("2) a")
def test_users_text_shows_as_it_is_and_neither_links_nor_notifies(start):
    text = f"{start} z"
    page = rendered(text)
    assert re.findall("<.*?>", page) == re.findall("<.*?>", rendered("plain"))
    shown = html.unescape(re.sub("<.*?>", "", page))
    assert not LIVE.search(shown)
    assert shown.replace("\u200b", "").count(" ".join(text.split())) >= 10


def test_the_answer_is_first_and_a_huge_report_fits_a_comment():
    table = Table(["system", "why"], [[f"s{i}", "é" * 500] for i in range(120)])
    sections = [Section("Regressions", [table]), Section("Last", [Facts("", ["still here"])])]
    text = render_markdown(Report(["new is worse than old."], sections=sections))
    assert text.startswith("### new is worse than old.\n")
    assert "and 100 more in report.html" in text
    assert "still here" in text
    assert len(render_markdown(Report(["a"], sections=sections * 20)).encode()) < 65_536
