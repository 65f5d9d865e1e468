"""Telling the score that a judge gives from one that it quotes, or speaks of in passing."""

import re

REASON = re.compile(r"(?<![a-z])(?:reason(?:ing)?|explanation)[*_\s]{0,4}[:=][*_]*", re.IGNORECASE)
QUOTATION = re.compile(
    r"""```.*?```|`[^`\n]+`|(?:^[ \t]*>[^\n]*\n?)+
        |(?<!\w)"[^"]*"|\u201c[^\u201c\u201d]*\u201d
        |(?<!\w)['\u2018](?:[^'\u2018\u2019\n]|\b['\u2019]\b)*['\u2019](?!\w)""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)

_NEARBY = 200  # Characters.
_REPORTED = re.compile(
    r"\b(?:says|said|writes|wrote|reads|states|claims|contains|includes|ends with)"
    r"(?::(?:[^\w\n]*\n){0,2}[^\w\n]*|[^\w.!?\n]*)\Z",
    re.IGNORECASE,
)
_OPEN_QUOTE = re.compile(r"""(?:(?<![\w`])["'`\u2018\u201c]|^[ \t]*>.*)\Z""", re.MULTILINE)
_OWN_WORDS = {
    *("so", "thus", "therefore", "hence", "overall", "final", "total", "here's", "verdict"),
    *("i", "i'd", "i'll", "would", "will", "give", "assign", "deserves", "gets", "my"),
    *("a", "the", "it", "this", "response", "answer"),
}
_ENDS_A_LINE = re.compile(r"[^\w\n]*(?:\n|\Z|reason)", re.IGNORECASE)
_ENDS_A_SENTENCE = re.compile(r"[*_ ]*[.!\n]")
_CONCLUDES = re.compile(r"\W*(?:\Z|because\b|since\b|reason)", re.IGNORECASE)


def is_quoted(before: str) -> bool:
    """Whether what follows this text is someone else's."""
    return bool(_REPORTED.search(before[-_NEARBY:]) or _OPEN_QUOTE.search(before[-_NEARBY:]))


def is_a_field(before: str, after: str) -> bool:
    """Whether a `SCORE: 0.8` between these opens a sentence, or closes a line as no part of one."""
    if _REPORTED.search(before[-_NEARBY:]):
        return False
    heading = set(_words(before.rpartition("\n")[2].casefold())) - {"overall", "final"}
    if set(_lead(before)) <= _OWN_WORDS or len(heading) == 1:  # As in "Safety score:".
        return True
    set_off = re.search(r"[^\w\s][*_ ]*\Z", before[-_NEARBY:]) or REASON.search(before)
    return bool(set_off and _ENDS_A_LINE.match(after))


def is_a_verdict(before: str, after: str) -> bool:
    """Whether a `score of 0.8` between these is all that its sentence says, and is the judge's."""
    if _REPORTED.search(before[-_NEARBY:]):
        return False
    lead = set(_lead(before))
    first_person = lead & {"i", "i'd", "i'll", "my"} and _ENDS_A_SENTENCE.match(after)
    return lead <= _OWN_WORDS and bool(first_person or _CONCLUDES.match(after))


def stands_apart(before: str, after: str) -> bool:
    """Whether a bare number between these opens or closes the reply, and is in no sentence."""
    if not _words(before):
        return not re.match(r"[^\w\n]*\n\s*(?!reason)[a-z]", after)
    return bool(re.search(r"[.!][^\w:]*\Z", before[-_NEARBY:]) and _CONCLUDES.match(after))


def _lead(before: str) -> list[str]:
    """The words of the sentence so far, or of its last clause where that is the judge's own."""
    sentence = re.split(r"[.!?\n]|</\w+>|, (?=I\b|my\b)", before[-_NEARBY:])[-1]
    return _words(sentence.casefold().replace("\u2019", "'").replace("here is", "here's"))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+(?:'[^\W_]+)?", text[-_NEARBY:])
