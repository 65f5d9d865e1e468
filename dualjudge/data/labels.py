"""What a label means."""

from dualjudge.data.cells import optional_text
from dualjudge.data.pairs import Winner
from dualjudge.errors import InputError

_LABELS: dict[str, Winner] = {
    **dict.fromkeys(("a", "a>b", "b<a", "a>>b", "1", "1.0", "modela", "responsea"), "A"),
    **dict.fromkeys(("b", "b>a", "a<b", "b>>a", "2", "2.0", "modelb", "responseb"), "B"),
    **dict.fromkeys(("tie", "a=b", "b=a", "tie(bothbad)"), "tie"),
}


def label(value: object) -> Winner | None:
    text = optional_text(value)
    plain = "".join(text.casefold().replace("_", " ").split()).removesuffix(".")
    if plain in ("0", "0.0", "true", "false"):
        raise InputError(
            f"holds the label {text}, which is ambiguous: with 0 and 1, or true and false, either "
            "could mean A. Write A, B or tie, or 1 for A and 2 for B."
        )
    if text and plain not in _LABELS:
        raise InputError(f"holds {text!r:.60}, which is none of A, B, tie, A>B, B>A, A=B, 1 and 2.")
    return _LABELS.get(plain)
