"""Requests in OpenAI's two formats, and the settings that its models are known to refuse."""

from collections.abc import Mapping
from typing import Any

from dualjudge.llm.hosted.model_list import ModelInfo

Message = dict[str, Any]

_MIN_OUTPUT_TOKENS = 16  # The Responses API refuses a lower limit.


def chat_body(model: str, messages: list[Message], options: Mapping[str, Any]) -> dict[str, Any]:
    return {"model": model, "messages": messages, **options}


def responses_body(
    model: str, messages: list[Message], options: Mapping[str, Any]
) -> dict[str, Any]:
    """The same request for the Responses API, which is the only one that some models have."""
    body = {"model": model, "input": [_input_item(message) for message in messages]}
    rest = dict(options)
    if limit := rest.pop("max_completion_tokens", None) or rest.pop("max_tokens", None):
        rest["max_output_tokens"] = max(limit, _MIN_OUTPUT_TOKENS)
    if effort := rest.pop("reasoning_effort", None):
        rest["reasoning"] = {"effort": effort}
    if response_format := rest.pop("response_format", None):
        rest["text"] = {"format": {"type": "json_schema", **response_format["json_schema"]}}
    return {**body, **rest}


def _input_item(message: Message) -> Message:
    content = message["content"]
    blocks = [{"text": content}] if isinstance(content, str) else content
    typed = [{**block, "type": "input_text"} for block in blocks]
    return {"type": "message", "role": message["role"], "content": typed}


def refused_setting(info: ModelInfo, temperature: float | None, effort: str | None) -> str | None:
    """The setting that this model of OpenAI's would refuse, as `name=value`, or None."""
    if info.entry["litellm_provider"] != "openai":  # Another maker's model, behind a gateway.
        return None
    if effort and (not info.thinks or info.takes_effort(effort) is False):
        return f"reasoning_effort={effort}"
    thinking_is_off = (effort or info.entry.get("default_reasoning_effort")) == "none"
    if temperature not in (None, 1) and info.thinks and not thinking_is_off:
        return f"temperature={temperature}"
    return None
