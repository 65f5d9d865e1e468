"""Judge models: how to reach them, how to call them with care, and how to read their replies."""

from dualjudge.llm.asking import ask
from dualjudge.llm.budget import OverBudget
from dualjudge.llm.cache import Cached
from dualjudge.llm.embedded import Local
from dualjudge.llm.hosted import (
    Anthropic,
    Azure,
    DashScope,
    Gemini,
    Ollama,
    OpenAI,
    OpenAICompatible,
    from_api_config,
)
from dualjudge.llm.metering import Meter, Tallied, Usage
from dualjudge.llm.naming import provider_named
from dualjudge.llm.provider import (
    SCORE,
    Overloaded,
    Price,
    Provider,
    Reply,
    Request,
    Schema,
    TransientError,
    Unreachable,
)
from dualjudge.llm.quoting import delimit
from dualjudge.llm.replies import Unreadable, read_answer, read_prose
from dualjudge.llm.stack import Account

__all__ = [
    "SCORE",
    "Account",
    "Anthropic",
    "Azure",
    "Cached",
    "DashScope",
    "Gemini",
    "Local",
    "Meter",
    "Ollama",
    "OpenAI",
    "OpenAICompatible",
    "OverBudget",
    "Overloaded",
    "Price",
    "Provider",
    "Reply",
    "Request",
    "Schema",
    "Tallied",
    "TransientError",
    "Unreachable",
    "Unreadable",
    "Usage",
    "ask",
    "delimit",
    "from_api_config",
    "provider_named",
    "read_answer",
    "read_prose",
]
