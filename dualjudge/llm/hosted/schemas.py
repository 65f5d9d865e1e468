"""A reply's schema, restated in the parts of JSON Schema that servers can enforce.

Every property becomes required. Strict modes demand that, and servers write optional properties
last, which would put the reason after the score.
"""

from collections.abc import Callable
from typing import Any

from dualjudge.llm.provider import Schema

_TYPES = {str: "string", int: "number", float: "number", bool: "boolean"}


def as_format(schema: Schema) -> dict[str, Any]:
    return {
        "type": "json_schema",
        "json_schema": {"name": "reply", "strict": True, "schema": schema},
    }


def portable(schema: Schema) -> Schema:
    """Structure and types only, which every service accepts. The reply's parser checks the rest.

    Without the criteria's names, each step has a single schema, which a service compiles once.
    """
    if "anyOf" in schema:
        return {"anyOf": [portable(option) for option in schema["anyOf"]]}
    if "const" in schema:
        return {"type": _TYPES[type(schema["const"])]}
    if "properties" in schema:
        return _strict_object(schema, portable)
    if schema.get("type") == "array":
        items = [portable(item) for item in schema.get("prefixItems") or [schema.get("items", {})]]
        shapes = [item for i, item in enumerate(items) if item not in items[:i]]
        return {"type": "array", "items": shapes[0] if len(shapes) == 1 else {"anyOf": shapes}}
    return {key: schema[key] for key in ("type", "enum", "description") if key in schema}


def exact(schema: Schema) -> Schema:
    """Keeps names, counts and ranges, which llama.cpp can enforce and small models need."""
    if "anyOf" in schema:
        return {"anyOf": [exact(option) for option in schema["anyOf"]]}
    if "properties" in schema:
        return _strict_object(schema, exact)
    if "prefixItems" in schema:
        return {"type": "array", "prefixItems": [exact(item) for item in schema["prefixItems"]]}
    if "items" in schema:
        counts = {key: schema[key] for key in ("minItems", "maxItems") if key in schema}
        return {"type": "array", "items": exact(schema["items"]), **counts}
    if "minimum" in schema and "maximum" in schema:  # A grammar can't bound a fraction.
        low, high = schema["minimum"], schema["maximum"]
        if high - low > 1:
            return {"type": "integer", "minimum": int(low), "maximum": int(high)}
        return {"enum": [low + (high - low) * tenth / 10 for tenth in range(11)]}
    return schema if "const" in schema else portable(schema)


def _strict_object(schema: Schema, restate: Callable[[Schema], Schema]) -> Schema:
    properties = {name: restate(value) for name, value in schema["properties"].items()}
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
