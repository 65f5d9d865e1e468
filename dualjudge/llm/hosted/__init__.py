"""Hosted judges: a small class for each service."""

from dualjudge.llm.hosted.any_route import LiteLLM
from dualjudge.llm.hosted.api_config import from_api_config
from dualjudge.llm.hosted.base import Hosted
from dualjudge.llm.hosted.openai_services import Azure, OpenAI
from dualjudge.llm.hosted.services import (
    SERVICES,
    Anthropic,
    DashScope,
    Gemini,
    Ollama,
    OpenAICompatible,
    service_named,
)

__all__ = [
    "SERVICES",
    "Anthropic",
    "Azure",
    "DashScope",
    "Gemini",
    "Hosted",
    "LiteLLM",
    "Ollama",
    "OpenAI",
    "OpenAICompatible",
    "from_api_config",
    "service_named",
]
