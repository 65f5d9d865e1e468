"""Characters that models write in place of ASCII: invisible, full-width and curly ones."""

import re

INVISIBLE = "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"

_FULL_WIDTH = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)} | {
    0x3010: "[",
    0x3011: "]",
}
_PLAIN = _FULL_WIDTH | str.maketrans("\u201c\u201d\u201e\u2018\u2019\u3001", '"""\'\',', INVISIBLE)
_NOT_PLAIN = re.compile("[{0}][{0}]*".format("".join(map(chr, _PLAIN))))
# A full-width comma never marks decimals, and a full-width stop only between full-width digits.
_SAME_LENGTH = _FULL_WIDTH | str.maketrans("\uff0c\uff0e", ";\uff0e")
_DECIMAL_POINT = re.compile("(?<=[\uff10-\uff19])\uff0e(?=[\uff10-\uff19])")
_ASCII = "[\x00-\x7f\uff01-\uff5e]"
_INVISIBLE_BY_ASCII = re.compile(
    f"(?<={_ASCII})[{INVISIBLE}]+|(?<![{INVISIBLE}])[{INVISIBLE}]+(?={_ASCII})"
)


def plain(text: str) -> str:
    """For comparing and searching: ASCII forms, nothing invisible, and no Markdown `\\_`."""
    if not text.isascii():  # Translating only the runs that need it is ten times as fast.
        text = _NOT_PLAIN.sub(lambda run: run[0].translate(_PLAIN), text)
    return text.replace("\\_", "_")


def without_invisible(text: str) -> str:
    """Keeps those inside emoji and non-Latin words, where they have a meaning."""
    return _INVISIBLE_BY_ASCII.sub("", text)


def ascii_forms(prose: str) -> str:
    """Full-width characters as ASCII, with every character at the same index as before."""
    return _DECIMAL_POINT.sub(".", prose).translate(_SAME_LENGTH)
