import json

from hypothesis import given
from hypothesis import strategies as st

from dualjudge.llm.replies.loose_json import parse_object

PIECES = ['"', "'", "\\", "\\frac", "\t", "imes", "\n", "}", "{", ",", ":", "é", "\ud800", "a "]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
KEYS = st.sampled_from(["reason", "Score A", "score_a", "judgments"])
VALUES = st.recursive(
    TEXTS | st.floats() | st.integers() | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(KEYS, VALUES, min_size=1), st.booleans())
def test_valid_json_reads_the_same_on_the_fast_path_as_after_prose(answer, ascii_only):
    text, prose = json.dumps(answer, ensure_ascii=ascii_only), "Here is my whole answer: "
    fast, end = parse_object(text, 0)
    slow, slow_end = parse_object(prose + text, len(prose))
    assert (repr(fast), end) == (repr(slow), slow_end - len(prose))
