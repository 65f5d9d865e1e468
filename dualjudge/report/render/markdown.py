"""A report as Markdown, safe and short enough for a comment on a pull request."""

import re
from collections.abc import Iterable, Iterator

from dualjudge.report.blocks import Facts, Figure, Report
from dualjudge.text import clipped, well_formed

MAX_BYTES = 60_000  # GitHub refuses a comment of over 65,536 characters.
_MAX_LISTED = 20
_LONGEST_TEXT = 2000
# Markup and HTML, and what would start a list or a rule at the beginning of a line.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$!]|^[-+=](?![0-9])")
_LIST_NUMBER = re.compile(r"^([0-9]+)([.)])(?= |$)")
# GitHub finds mentions, references, addresses and emoji in the rendered text, where a backslash
# is gone. A zero-width space is not, so one goes after each of these.
_AUTOLINK = re.compile(r"@|#(?=[0-9])|\bgh-(?=[0-9])|:(?=//|[a-z0-9+\\_-]+:)|www(?=\.)", re.I)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def render_markdown(report: Report) -> str:
    """The answer comes first. A report that is too long loses its tables' last rows."""
    for max_rows in (1000, 100, 20, 5):
        text = bytearray()
        for paragraph in filter(None, _paragraphs(report, max_rows)):
            text += well_formed(paragraph).encode() + b"\n\n"
            if len(text) > MAX_BYTES:
                break
        else:
            return text[:-1].decode()
    whole_lines = text[:MAX_BYTES].rpartition(b"\n")[0].decode()
    return f"{whole_lines}\n\nThe rest is in report.html.\n"


def _paragraphs(report: Report, max_rows: int) -> Iterator[str]:
    answer, *others = report.summary or [""]
    yield answer and f"### {_escaped(answer)}"
    yield from map(_escaped, others)
    yield from (f"> {_escaped(n.text)}" for n in report.notices if n.level != "advice")
    yield "\n".join(_facts(report.key_facts(), False, max_rows))
    for section in sorted(report.sections, key=lambda section: section.after_listing):
        labelled = len(section.blocks) > 1
        texts = [
            "\n".join(
                _facts(b, labelled, max_rows) if isinstance(b, Facts) else _table(b, max_rows)
            )
            for b in section.blocks
            if not b.detail
        ]
        if any(texts):
            yield from (f"#### {_escaped(section.title)}", _escaped(section.about), *texts)
    yield _escaped(" · ".join(("DualJudge", *report.title)))


def _facts(facts: Facts, labelled: bool, max_rows: int) -> Iterator[str]:
    if labelled and facts.label and facts.lines:
        yield f"**{_escaped(facts.label)}**\n"
    shown = facts.lines[: min(max_rows, _MAX_LISTED) if facts.more_in else max_rows]
    yield from (f"- {_escaped(line)}" for line in shown)
    if more := len(facts.lines) - len(shown):
        yield f"- and {more:,} more in {_escaped(facts.more_in or 'report.html')}"


def _table(figure: Figure, max_rows: int) -> Iterator[str]:
    table = figure.as_table()
    header = table.header or [""] * max(map(len, table.rows), default=1)
    yield _row(map(_escaped, header))
    yield _row("---" if i in table.text_columns else "---:" for i in range(len(header)))
    yield from (_row(map(_escaped, row)) for row in table.rows[:max_rows])
    if len(table.rows) > max_rows:
        yield f"\nand {len(table.rows) - max_rows:,} more in report.html"
    if figure.caption:
        yield f"\n{_escaped(figure.caption)}"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escaped(text: str) -> str:
    """Markdown that shows as this text, on one line, and neither links to nor notifies anyone."""
    line = clipped(" ".join(_CONTROL.sub(" ", text).split()), _LONGEST_TEXT)
    literal = _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line))
    return _AUTOLINK.sub(r"\g<0>&#8203;", literal)
