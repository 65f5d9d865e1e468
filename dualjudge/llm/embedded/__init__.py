"""The embedded judge: a Hugging Face chat model in this process."""

from dualjudge.llm.embedded.local import Local

__all__ = ["Local"]
