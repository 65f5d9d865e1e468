"""Random inputs for property tests."""

from itertools import combinations

from hypothesis import strategies as st

from dualjudge.ahp import Judgment, Scale

NINE = Scale(1, 9)

# Whole scores and round confidences make the ties that fractions almost never do.
scores = st.one_of(st.integers(1, 9), st.floats(1, 9))
confidences = st.one_of(st.sampled_from([0.5, 1.0]), st.floats(0, 1))


@st.composite
def weighings(draw, most=7):
    """Criterion names, and a judgment for every two."""
    names = list("abcdefghi"[: draw(st.integers(2, most))])
    score = draw(st.sampled_from([st.integers(1, 9), st.sampled_from([1, 5, 9]), scores]))
    confidence = draw(st.sampled_from([st.just(1.0), confidences]))
    return names, [
        Judgment(a, b, NINE.ratio(draw(score)), draw(confidence)) for a, b in combinations(names, 2)
    ]
