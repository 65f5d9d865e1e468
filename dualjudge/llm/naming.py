"""Building a provider from its name."""

from dualjudge.errors import InputError
from dualjudge.llm.embedded import Local
from dualjudge.llm.hosted import OpenAI
from dualjudge.llm.provider import Provider

_NAMED: dict[str, type[Local | OpenAI]] = {"local": Local, "openai": OpenAI}


def provider_named(name: str) -> Provider:
    """Build `<provider>:<model>`, split at the first colon, or `<provider>` with its default."""
    kind, _, model = name.partition(":")
    if kind not in _NAMED:
        raise InputError(
            f"{name!r} names no provider. Write {' or '.join(f'{k}:<model>' for k in _NAMED)}, "
            "or pass a Provider such as OpenAICompatible(model=..., base_url=...)."
        )
    return _NAMED[kind](model=model) if model else _NAMED[kind]()
