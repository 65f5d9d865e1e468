"""Which provider answers for each `llm_judge` of a pack."""

from pathlib import Path

from dualjudge.detectors.kinds import LLMJudge
from dualjudge.detectors.pack import Pack
from dualjudge.errors import InputError
from dualjudge.llm import Provider, provider_named


def judges_for(
    pack: Pack, default: Provider, api_config: Path | None = None, *, checked: bool = True
) -> dict[str, Provider]:
    """By detector's name. Where `checked`, a judge that can't work, as with no key, is refused."""
    judges = {}
    for detector in pack.detectors:
        if not isinstance(detector, LLMJudge):
            continue
        try:
            judge = default
            if detector.judge_model:
                judge = provider_named(detector.judge_model, like=default, api_config=api_config)
            if checked:
                judge.check()
        except InputError as error:
            raise InputError(f"{pack.id}, detector {detector.name!r}: {error}") from None
        judges[detector.name] = judge
    return judges
