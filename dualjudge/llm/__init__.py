"""Judge models: how to reach them, how to call them with care, and how to read their replies."""

from dualjudge.llm.asking import ask
from dualjudge.llm.cache import Cached
from dualjudge.llm.embedded import Local
from dualjudge.llm.hosted import OpenAI, OpenAICompatible
from dualjudge.llm.metering import Metered, Usage
from dualjudge.llm.provider import Provider, Reply, Request, Schema, TransientError
from dualjudge.llm.replies import Unreadable, read_answer
from dualjudge.llm.stack import equip, provider_named

__all__ = [
    "Cached",
    "Local",
    "Metered",
    "OpenAI",
    "OpenAICompatible",
    "Provider",
    "Reply",
    "Request",
    "Schema",
    "TransientError",
    "Unreadable",
    "Usage",
    "ask",
    "equip",
    "provider_named",
    "read_answer",
]
