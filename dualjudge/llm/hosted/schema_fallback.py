"""When to send a request without its JSON Schema, because the server may refuse that."""

from dualjudge.llm.provider import Request, TransientError


class SchemaRefused(TransientError):
    """The call may succeed without its schema, and is sent again that way."""


class SchemaFallback:
    """A refused call is sent again without its schema. If that works and no schema ever has, the
    server takes none, and later calls go without.
    """

    def __init__(self) -> None:
        self._has_worked = self._is_off = False
        self._refusals: dict[int, str] = {}  # For each request that now goes without its schema.

    def allows(self, request: Request) -> bool:
        return not (self._is_off or self.was_refused(request))

    def was_refused(self, request: Request) -> bool:
        return _key(request) in self._refusals

    def record_refusal(self, request: Request, had_schema: bool, cause: str) -> None:
        """Raises SchemaRefused if the request had a schema."""
        self._refusals.pop(_key(request), None)
        if had_schema:
            self._refusals[_key(request)] = cause
            raise SchemaRefused(f"the judge refused the reply's format: {cause:.400}")

    def record_reply(self, request: Request, had_schema: bool) -> str | None:
        """What to tell the user about the model, if this reply came without its schema."""
        cause = self._refusals.pop(_key(request), None)
        self._has_worked |= had_schema and not self._is_off
        if had_schema or cause is None:
            return None
        # Groq sends json_validate_failed if just one generation misses the schema.
        if self._has_worked or "json_validate_failed" in cause:
            return "refused some calls with their JSON Schema, and answered them without it."
        was_off, self._is_off = self._is_off, True
        return None if was_off else f"refused a JSON Schema, so later calls have none: {cause:.200}"


def _key(request: Request) -> int:
    return hash((request.prompt, request.draw, request.attempt))
