"""The rubrics that ship with DualJudge, and finding the rubric that a user names."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from dualjudge.errors import InputError
from dualjudge.judging.rubric_file import RubricFile, parse_rubric, read_rubric
from dualjudge.text import name_key

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("rubrics").glob("*.yaml"))}

RubricSource = RubricFile | Path | str | Mapping[str, object] | Sequence[object]


def rubric_from(source: RubricSource) -> RubricFile:
    """From a file, a built-in rubric's name, or a file's contents."""
    if isinstance(source, RubricFile):
        return source
    if not isinstance(source, Path | str):
        return parse_rubric(source)
    path = Path(source).expanduser()
    if path.is_file():
        return read_rubric(path)
    if built_in := BUILT_IN.get(name_key(str(source)).replace("-", " ").replace(" ", "_")):
        return read_rubric(built_in)
    raise InputError(
        f"The rubric {str(source)!r:.200} is not a file, and is none of {', '.join(BUILT_IN)}."
    )
