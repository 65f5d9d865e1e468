"""Grouping error messages by their cause."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

_SIMILAR = " (and similar)"
# What differs between two failures of one cause: a refusal's wording, a quoted name, and any word
# with a digit in it, such as a token count or a request's id. An HTTP status is part of the cause.
_DETAIL = re.compile(
    r"(?P<status>\([1-5]\d\d\):)|(?<=refused to answer).*"
    r"""|(?<=criterion )['"].*|(?<!\w)'[^'\n]{0,200}'(?!\w)|[\w.,-]+""",
    re.S,
)


def by_cause(messages: Mapping[str, int]) -> dict[str, int]:
    """From how often each message came, how often each cause did, the commonest first.

    A cause is named by its commonest message.
    """
    groups = defaultdict[str, Counter[str]](Counter)
    for message, count in messages.items():
        groups[_cause(message.removesuffix(_SIMILAR))][message] += count
    causes = Counter[str]()
    for group in groups.values():
        example = min(group, key=lambda message: (-group[message], message))
        name = example.removesuffix(_SIMILAR) + _SIMILAR if len(group) > 1 else example
        causes[name] = group.total()
    return dict(causes.most_common())


def _cause(message: str) -> str:
    """The message without its details. A step's or detector's name at its start is kept whole."""

    def kept(found: re.Match[str]) -> str:
        is_plain_word = re.fullmatch(r"([^\W\d]|[.,-])+", found[0])
        return found[0] if found["status"] or is_plain_word else ""

    source, rest = re.split(r"(?<=: )|$", message, maxsplit=1)
    if " " in source.strip():
        source, rest = "", message
    return source + _DETAIL.sub(kept, rest).rstrip()
