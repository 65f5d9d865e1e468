"""Reading the rows of a file, with every value kept as it was written."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from dualjudge.errors import InputError
from dualjudge.text import read_text

_GAP = re.compile(r"[\s,\ufeff]*")  # Files joined with `cat` have byte-order marks inside.

# Numbers stay text, so that the response 1.50 is not judged as 1.5. NaN is how pandas writes null.
_decoder = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)


@dataclass(frozen=True)
class Row:
    """A row's values by column, and where it stands, in words fit for a message."""

    values: Mapping[str, object]
    place: str


def read_rows(path: Path, encoding: str) -> Iterator[Row]:
    """JSON or JSON Lines, told apart by content: objects in a list, or one after another."""
    text = read_text(path, encoding, advice="Name its encoding, as in data.encoding=utf-16.")
    for line, value in _json_values(text, path):
        rows = _listed_rows(value)
        if rows is None:
            yield _row(value, f"{path}, line {line}")
        else:
            for number, row in enumerate(rows, start=1):
                yield _row(row, f"{path}, row {number}")


def _json_values(text: str, path: Path) -> Iterator[tuple[int, object]]:
    """Each top-level value, with the line that it starts on."""
    line, start, end = 1, 0, 0
    while (gap := _GAP.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            value, end = _decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            within = "" if error.lineno == line else f", in the value that starts on line {line}"
            raise InputError(
                f"{path}, line {error.lineno}, column {error.colno}{within}: not valid JSON "
                f"({error.msg.removesuffix(' at')}). The file must be JSON or JSON Lines."
            ) from None
        except RecursionError:
            raise InputError(f"{path}, line {line}: the JSON is nested too deeply.") from None
        yield line, value


def _listed_rows(value: object) -> list[object] | None:
    """The rows of a list, or of a wrapper such as {"version": 2, "data": [...]}."""
    if isinstance(value, list):
        return value
    if isinstance(value, dict):
        for key, rows in value.items():
            if key.lower() in ("data", "rows", "pairs", "items", "examples", "records") and (
                isinstance(rows, list) and sum(isinstance(v, str) for v in value.values()) < 3
            ):
                return rows
    return None


def _row(value: object, place: str) -> Row:
    if not isinstance(value, dict | None):
        raise InputError(f"{place}: a row must be a JSON object, not {value!r:.60}.")
    return Row(value or {}, place)
