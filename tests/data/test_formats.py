"""Behaviour that all file formats share."""

import gzip
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dualjudge.data import Pair
from dualjudge.errors import InputError
from tests.data.formats import FORMATS, pairs_in, saved, saved_grid

ROWS = [
    {"id": "007", "question": "Café?", "response_a": "NA", "response_b": "", "label": "A"},
    {"id": "NA", "question": '"x";\ty\nz', "response_a": "1.50", "response_b": " =1", "label": "2"},
]
PAIRS = [
    Pair("Café?", "NA", "", id="007", label="A"),
    Pair('"x";\ty\nz', "1.50", " =1", id="NA", label="B"),
]
every_format = pytest.mark.parametrize("kind", FORMATS)
texts = st.text("ab0 ,;|\t\n\"'\\=é😀\u2028\x85")


@every_format
@settings(max_examples=25)
@given(st.lists(st.tuples(texts.filter(str.strip), texts, texts), unique=True))
def test_text_stays_as_it_was_written(kind, triples):
    triples = [*triples, ("The last row has a response.", "a", "")]
    rows = [dict(zip(("prompt", "output_1", "output_2"), t, strict=True)) for t in triples]
    assert pairs_in(saved(rows, kind)) == [Pair(*triple) for triple in triples]


@every_format
@pytest.mark.parametrize(
    "changed",
    [
        lambda rows: rows,
        lambda rows: [{f" {k.upper()} ": v for k, v in row.items()} for row in rows],
        lambda rows: [dict(reversed(row.items())) for row in rows],
        lambda rows: [dict.fromkeys(rows[0]), rows[0], dict.fromkeys(rows[0], " "), rows[1]],
        lambda rows: [{"": None, **row, "notes": None} for row in rows],
        lambda rows: [{k: v.replace("\n", "\r\n") for k, v in row.items()} for row in rows],
    ],
    ids=["clean", "capitals", "reordered", "empty rows", "empty columns", "CRLF in cells"],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(kind, changed):
    assert pairs_in(saved(changed(ROWS), kind)) == PAIRS


@every_format
@pytest.mark.parametrize("name", ["PAIRS.{}", "pairs", "pairs.txt"])
def test_the_extension_may_be_in_capitals_missing_or_generic(kind, name):
    assert pairs_in(saved(ROWS, kind).replace(name.format(kind.upper()))) == PAIRS


@pytest.mark.parametrize("kind", ["jsonl", "json", "csv", "tsv"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("saved_as", "named"), [("utf-8-sig", "UTF8"), ("utf-16", "utf-16")])
def test_line_endings_and_byte_order_marks(kind, ending, saved_as, named):
    path = saved(ROWS, kind)
    path.write_text(path.read_text("utf-8"), saved_as, newline=ending)
    assert pairs_in(path, encoding=named) == PAIRS


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
def test_another_encoding_is_asked_for_by_name(kind):
    path = saved(ROWS, kind)
    path.write_text(path.read_text("utf-8"), "cp1252")
    with pytest.raises(InputError, match=r"not utf-8 text.*data\.encoding"):
        pairs_in(path)
    assert pairs_in(path, encoding="cp1252") == PAIRS


@pytest.mark.parametrize(
    ("kind", "place"),
    [
        ("jsonl", "line 3"),
        ("json", "row 3"),
        ("csv", r"row 4 \(line 5\)"),
        ("parquet", "row 3"),
        ("xlsx", "sheet 'Sheet', row 4"),
    ],
)
def test_a_bad_row_is_named_by_file_row_and_column(kind, place):
    with pytest.raises(InputError, match=rf"\[1\].{kind}, {place}: the column 'label' holds 'x'"):
        pairs_in(saved([*ROWS, {**ROWS[0], "label": "x"}], kind))


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet", "xlsx"])
def test_of_two_columns_with_one_name_neither_is_lost(kind):
    names, cells = ["question", "response_a", "response_b", "response_b"], [*"qabc"]
    path = Path(f"grid.{kind}")
    if kind == "jsonl":
        path.write_text(
            '{"question": "q", "response_a": "a", "response_b": "b", "response_b": "c"}'
        )
    elif kind == "parquet":
        pyarrow.parquet.write_table(pyarrow.table([[c] for c in cells], names=names), path)
    else:
        saved_grid([names, cells], kind)
    with pytest.raises(InputError, match=r"'response_b' and 'response_b\.2' could both be"):
        pairs_in(path)
    (pair,) = pairs_in(path, columns={"response_b": "response_b.2"})
    assert (pair.response_b, list(pair.row.values())) == ("c", cells)


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet"])
def test_a_long_response_is_read_whole(kind):
    long = "line\n" * 50_000
    assert pairs_in(saved([{**ROWS[0], "response_a": long}], kind))[0].response_a == long


@every_format
def test_a_download_that_was_cut_short_is_refused(kind):
    path = saved(ROWS, kind)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=rf"\[1\]\.{kind}"):
        pairs_in(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(b"{}")[:-4], "unfinished gzip"),
        (b"\xd0\xcf\x11\xe0\xa1", r"old \.xls.*password"),
    ],
    ids=["gzip", "xls"],
)
def test_a_format_that_is_not_read_is_named(content, cause):
    Path("pairs.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        pairs_in("pairs.csv")


def test_parquets_types_read_as_text():
    row = {"id": 7, "question": "q", "response_a": Decimal("1.50"), "response_b": date(2024, 3, 1)}
    rows = [{**row, "label": 2.0}, {**row, "id": 8, "label": float("nan")}]
    assert pairs_in(saved(rows, "parquet")) == [
        Pair("q", "1.50", "2024-03-01", id="7", label="B"),
        Pair("q", "1.50", "2024-03-01", id="8"),
    ]
