"""From conversations to three texts: what was asked, and the two replies."""

import re
from collections.abc import Sequence

from dualjudge.data.messages import ASSISTANT, USER, Turn
from dualjudge.errors import InputError

_TRANSCRIPT_TURN = re.compile(r"\n\n(Human|Assistant): ?")


def texts(asked: list[Turn], one: list[Turn], other: list[Turn]) -> tuple[str, str, str]:
    """The turns that open both responses belong to the question, whether or not it has a column."""
    transcripts = _transcript(one, asked), _transcript(other, asked)
    if all(transcripts):
        asked, (one, other) = [], transcripts
    shared = _shared(one, other)
    one, other = one[len(shared) :], other[len(shared) :]
    for rest in (one, other):
        if rest and rest[0].speaker != ASSISTANT:
            raise InputError(
                f"the conversations part ways at a {rest[0].speaker.lower()} turn, so they answer "
                "different questions. Put the question and each reply in a column of its own."
            )
    if shared:
        asked = _beyond(asked, shared) + shared
    return _written(asked, USER), _written(one, ASSISTANT), _written(other, ASSISTANT)


def _transcript(response: Sequence[Turn], asked: Sequence[Turn]) -> list[Turn]:
    """The turns of "Human: ... Assistant: ...", unless it is a dialogue that was asked for."""
    whole = response[0].text.lstrip() if len(response) == 1 else ""
    if not whole.startswith("Human:") or "\n\nAssistant:" not in whole:
        return []
    if not all(turn.text.strip() in whole for turn in asked):
        return []
    _, *parts = _TRANSCRIPT_TURN.split(f"\n\n{whole}")
    return [
        Turn(USER if speaker == "Human" else ASSISTANT, said)
        for speaker, said in zip(parts[::2], parts[1::2], strict=True)
    ]


def _shared(one: list[Turn], other: list[Turn]) -> list[Turn]:
    """Up to the last common turn that isn't the assistant's, so equal replies stay replies."""
    end = 0
    for count, (a, b) in enumerate(zip(one, other, strict=False), start=1):
        if (a.speaker, a.text.strip()) != (b.speaker, b.text.strip()):
            break
        if a.speaker != ASSISTANT:
            end = count
    # Stripped or not, the question must not depend on which response comes first.
    return [min(a, b, key=lambda t: t.text) for a, b in zip(one[:end], other[:end], strict=True)]


def _beyond(asked: list[Turn], shared: list[Turn]) -> list[Turn]:
    """What the question's column adds. Often it repeats one turn, or a whole conversation."""
    said = {turn.text.strip() for turn in shared}
    if len(asked) > len(shared) and all(turn.text.strip() in said for turn in asked[: len(shared)]):
        return []
    return [turn for turn in asked if turn.text.strip() and turn.text.strip() not in said]


def _written(turns: Sequence[Turn], speaker: str) -> str:
    if len(turns) == 1 and turns[0].speaker == speaker:
        return turns[0].text
    return "\n\n".join(f"{turn.speaker}: {turn.text}" for turn in turns)
