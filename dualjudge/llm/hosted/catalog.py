"""The services by name, for the places where a user writes one in a file."""

from dualjudge.llm.hosted.base import Hosted
from dualjudge.llm.hosted.ollama import Ollama
from dualjudge.llm.hosted.services import (
    Anthropic,
    Azure,
    DashScope,
    Gemini,
    OpenAI,
    OpenAICompatible,
)
from dualjudge.text import name_key

SERVICES: dict[str, type[Hosted]] = {
    service.kind: service
    for service in (OpenAI, Anthropic, Azure, Gemini, DashScope, Ollama, OpenAICompatible)
}


def service_named(name: str) -> type[Hosted] | None:
    """Letter case doesn't count, nor whether words are joined by `_`, `-` or a space."""
    kind = name_key(name.replace("-", " ")).replace(" ", "_")
    return SERVICES.get("azure" if kind == "azure_openai" else kind)
