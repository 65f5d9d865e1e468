"""Reading a detector's reply. One that could mean two things has no score."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dualjudge.detectors.verdict_words import score_in_words
from dualjudge.llm import Reply, Unreadable
from dualjudge.llm.replies import objects_with, split_reply

_LONGEST_REPLY = 100_000  # Characters, reasoning aside.
_MOST_SCORES = 100

_NUMBER = r"(?P<number>[-+\u2212]?(?:\d+,\d{1,2}(?!\d)|\d+\.\d+|\.\d+|\d+)(?:e-?\d+)?)"
_MARKS = r"""[\s*_`$"'\[({]{0,12}"""
_SCORE = re.compile(
    rf"""(?<![a-z])(?<!confidence[ _])(?:score|rating)[*_`"'\s]{{0,6}}
        (?:\((?P<scale>[^()\n]{{1,40}})\)[*_\s]{{0,6}})?
        (?P<link>[:=\uff1a>]|[-\u2013\u2014]\s|is:?|should\ be|would\ be|of|)
        {_MARKS}(?:\\boxed\{{)?{_NUMBER}""",
    re.IGNORECASE | re.VERBOSE,
)
_LONE_NUMBER = re.compile(
    rf"^{_MARKS}(?:\\boxed\{{)?{_NUMBER}(?:\s?/\s?1(?:\.0)?)?[*_`$\"'\])}}]{{0,4}}"
    r"(?:\.?[ \t\r]*$|(?=[\s,;|]+[*_]*reason)"
    r"|(?:(?<=[.,]\d)|(?<=[.,]\d\d))(?=\s*[-\u2013\u2014:(]))",
    re.IGNORECASE | re.MULTILINE,
)
_LABEL = re.compile(r"(?<![a-z])(?:score|rating)\W{0,4}[:=]", re.IGNORECASE)
_REASON = re.compile(r"(?<![a-z])(?:reason(?:ing)?|explanation)[*_\s]{0,4}[:=][*_]*", re.IGNORECASE)
_QUOTATION = re.compile(r'(?<=[^\n])(?:"[^"\n]*"|\u201c[^\u201c\u201d\n]*\u201d)')

# What may follow a number, and change its meaning.
_CLOSERS = r"[*_`\])}\s]{0,4}"
_OUT_OF = re.compile(
    rf"{_CLOSERS}\(?(?:/|out of|of|on a (?:scale (?:of|from) )?\d(?:\.0)? ?(?:to|[-\u2013]))"
    r" ?(?P<top>\d+(?:\.\d+)?)",
    re.IGNORECASE,
)
_UP_TO = re.compile(rf" *(?:[-\u2013\u2014~]|to|or|\.\.+) *{_NUMBER}", re.IGNORECASE)
_SPOILED = re.compile(r"\s?(?:%|percent|\?)|[.,]\d|\.X\b|[a-z](?<![r])", re.IGNORECASE)


@dataclass(frozen=True)
class Score:
    """From 0.0 (good) to 1.0 (bad)."""

    value: float
    reason: str = ""


def read_score(reply: Reply) -> Score:
    """A number beats words. Where the reply gives several, they must agree."""
    objects, around = split_reply(reply)
    text = "\n".join(around).strip()
    numbers = len(_SCORE.findall(text)) + len(_LONE_NUMBER.findall(text))
    if len(text) > _LONGEST_REPLY or numbers > _MOST_SCORES:
        raise Unreadable("it is far too long")
    answers = [found for outer in objects for found in objects_with(["score"], outer)]
    said = [*map(_from_json, answers), *_labelled(text)]
    if not said and not _LABEL.search(text):
        said = [_score(lone, text) for lone in _LONE_NUMBER.finditer(text)]
        if not said and (value := score_in_words(text)) is not None:
            return Score(value, " ".join(text.split()))
    if not said:
        raise Unreadable("it gives no score")
    if len({score.value for score in said}) > 1:
        raise Unreadable("it gives two different scores")
    return max(reversed(said), key=lambda score: bool(score.reason))


def _from_json(answer: dict[str, Any]) -> Score:
    given = answer["score"]
    number = re.fullmatch(_NUMBER, str(given).strip())
    if not number:
        raise Unreadable("its score is not one number")
    reason = answer.get("reason") or answer.get("reasoning") or answer.get("explanation") or ""
    return Score(_value(number["number"]), " ".join(str(reason).split()))


def _labelled(text: str) -> Iterator[Score]:
    """A score that is only quoted is the response's, and one spoken of in passing is no answer."""
    unquoted = _QUOTATION.sub(lambda quote: _blanked(quote[0]), text)
    found = [match for match in _SCORE.finditer(unquoted) if not _echoes_the_scale(match, text)]
    stated = [match for match in found if re.match(r"[^\w\s]", match["link"])]
    for match in found:
        if match in stated or not stated:
            if not match["link"] and not _starts_a_line(match, text):
                continue
            yield _score(match, text)
        elif match["link"].lower() not in ("of", "") and re.search(r"[.,]", match["number"]):
            yield _score(match, text)  # An afterthought: "no, the score is 0.9".


def _blanked(quotation: str) -> str:
    return " " * len(quotation) if _SCORE.search(quotation) else quotation


def _starts_a_line(match: re.Match[str], text: str) -> bool:
    return not re.search(r"\w", text[: match.start()][-40:].rpartition("\n")[2])


def _echoes_the_scale(match: re.Match[str], text: str) -> bool:
    top = _UP_TO.match(text, match.end())
    return bool(top and (_float(match["number"]), _float(top["number"])) == (0, 1))


def _score(match: re.Match[str], text: str) -> Score:
    end = match.end("number")
    out_of, up_to = _OUT_OF.match(text, end), _UP_TO.match(text, end)
    ends = re.findall(r"\d+(?:\.\d+)?", match.groupdict().get("scale") or "")
    if any(float(top) > 1 for top in ends) or (out_of and float(out_of["top"]) != 1):
        raise Unreadable("its score is on another scale than 0.0 to 1.0")
    if up_to and abs(_float(up_to["number"])) <= 1:
        raise Unreadable("its score is a range")
    opens_a_list = "\n" in match[0].lstrip() and re.match(r"[.)] +\w", text[end : end + 4])
    if _SPOILED.match(text, end) or (opens_a_list and match["number"].isdigit()):
        raise Unreadable("its score is not a plain number")
    return Score(_value(match["number"]), _reason(text, match.start(), (out_of or match).end()))


def _reason(text: str, start: int, end: int) -> str:
    """What is given as the reason, else whatever else was said."""
    before, after = text[:start], text[end:]
    if labelled := _REASON.search(after):
        reason = after[labelled.end() :]
    elif earlier := list(_REASON.finditer(before)):
        reason = before[earlier[-1].end() :]
    else:
        reason = after if re.search(r"\w", after) else before
    return " ".join(reason.split()).lstrip(".").strip("*_`[]|,;:-\u2013\u2014 ")


def _float(number: str) -> float:
    return float(number.replace(",", ".").replace("\u2212", "-"))


def _value(number: str) -> float:
    if not 0 <= _float(number) <= 1:
        raise Unreadable("its score is not from 0.0 to 1.0")
    return abs(_float(number))
