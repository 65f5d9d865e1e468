"""Building a provider from its name."""

from typing import Any

from pydantic import ValidationError

from dualjudge.errors import InputError, explain
from dualjudge.llm.embedded import Local
from dualjudge.llm.hosted import SERVICES, from_api_config, service_named
from dualjudge.llm.provider import Provider


def provider_named(name: str) -> Provider:
    """Build `<provider>:<model>`, split at the first colon, or `<provider>` with its default.

    `api_config:<entry>` reads that entry of api_config.json in the working folder.
    """
    kind, _, model = (part.strip() for part in name.partition(":"))
    if kind == "api_config":
        return from_api_config(name=model or "default")
    build = Local if kind == "local" else service_named(kind)
    if build is None:
        raise InputError(
            f"{name!r} names no provider. Write <provider>:<model>, where the provider is one of "
            f"local, {', '.join(SERVICES)} or api_config."
        )
    settings: dict[str, Any] = {"model": model} if model else {}
    try:
        return build(**settings)
    except ValidationError as error:
        raise InputError(f"{name!r}: {explain(error)}.") from None
