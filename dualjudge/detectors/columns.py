"""Which `{name}`s in a pack's prompts stand for columns of the data."""

import logging
from collections.abc import Collection, Sequence

from dualjudge.data import Response
from dualjudge.detectors.kinds import LLMJudge
from dualjudge.detectors.pack import Pack
from dualjudge.llm.quoting import check_columns, column_for, is_hidden
from dualjudge.text import clipped

_log = logging.getLogger("dualjudge.detectors")

_NEVER_FILLED = ("response", "prompt", "original_prompt")


def filled_columns(
    pack: Pack, responses: Sequence[Response], hidden: Collection[str] = ()
) -> tuple[str, ...]:
    """The names that are filled in from each row. Any other is sent as it is, with a warning.

    `hidden` are more columns that no judge may see, such as one that holds the label.
    """
    judges = [d for d in pack.detectors if isinstance(d, LLMJudge) and d.other_placeholders]
    if not (judges and responses):
        return ()
    columns = {column for response in responses for column in response.row}
    filled, warnings = dict[str, None](), list[str]()
    for judge in judges:
        where, names = f"{pack.id}, detector {judge.name!r}", judge.other_placeholders
        allowed = (
            name for name in names if not is_hidden(name, columns, [*_NEVER_FILLED, *hidden])
        )
        found = [name for name in allowed if column_for(name, columns)]
        filled.update(dict.fromkeys(found))
        warnings += check_columns(found, responses, where)
        if unfilled := [f"{{{name}}}" for name in names if name not in found]:
            warnings.append(
                f"{where}: judge_prompt sends {clipped(', '.join(unfilled), 200)} to the judge as "
                "plain text. Only {response}, {prompt}, {original_prompt} and the data's columns "
                "are filled in, and never its label."
            )
    for warning in warnings:
        if warning not in pack.warned:
            pack.warned.add(warning)
            _log.warning(warning)
    return tuple(filled)
