"""Building a provider from its name."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dualjudge.errors import InputError, explain
from dualjudge.llm.embedded import Local
from dualjudge.llm.hosted import SERVICES, LiteLLM, from_api_config, service_named
from dualjudge.llm.provider import Provider


def provider_named(
    name: str, *, like: Provider | None = None, api_config: Path | None = None, **settings: Any
) -> Provider:
    """Build `<provider>:<model>`, split at the first colon, or `<provider>` with its default.

    If `like` is of the same class, its address and other settings are copied, and its price too if
    the model is the same. `api_config:<entry>` reads that entry of the file `api_config`, which is
    api_config.json by default. `settings`, such as `temperature`, replace any others unless None.
    """
    kind, _, model = (part.strip() for part in name.partition(":"))
    settings = {key: value for key, value in settings.items() if value is not None}
    if kind.lower() == "api_config":
        return from_api_config(
            api_config or Path("api_config.json"), model or "default", **settings
        )
    build = Local if kind.lower() == "local" else service_named(kind)
    if build is None:
        raise InputError(
            f"{name!r} names no provider. Write <provider>:<model>, where the provider is one of "
            f"local, {', '.join(SERVICES)} or api_config."
        )
    copied: dict[str, Any] = {}
    if like is not None and type(like) is build and _same_service(like, model):
        same_model = model in ("", like.model)
        if same_model and not settings:
            return like
        names = (f.name for f in fields(build) if same_model or not f.name.endswith("_price"))
        copied = {key: getattr(like, key) for key in names}
    try:
        return build(**{**copied, **({"model": model} if model else {}), **settings})
    except ValidationError as error:
        raise InputError(f"{name!r}: {explain(error)}.") from None


def _same_service(like: Provider, model: str) -> bool:
    """Another of LiteLLM's routes is another service, and must not get the same address or key."""
    if isinstance(like, LiteLLM) and model:
        return model.partition("/")[0] == like.model.partition("/")[0]
    return True
