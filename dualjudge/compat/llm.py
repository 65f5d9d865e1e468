"""Released names of `dualjudge.llm`."""

MODULES = {
    f"dualjudge.llm.{old}": f"dualjudge.llm.{new}"
    for old, new in {
        "asking": "replies.asking",
        "budget": "middleware.budget",
        "cache": "middleware.cache",
        "embedded.batching": "embedded.engine",
        "embedded.context": "embedded.engine",
        "embedded.packed": "embedded.packed_attention",
        "embedded.prose": "embedded.free_text",
        "embedded.reader": "embedded.engine",
        "embedded.scoring": "embedded.free_text",
        "halting": "middleware.circuit_breaker",
        "hosted.catalog": "hosted.services",
        "hosted.connection": "hosted.errors",
        "hosted.environment": "hosted.credentials",
        "hosted.faults": "hosted.errors",
        "hosted.gateway": "hosted.litellm_client",
        "hosted.ollama": "hosted.services",
        "hosted.rejection": "hosted.responses",
        "limiting": "middleware.concurrency",
        "loose_json": "replies.loose_json",
        "metering": "middleware.metering",
        "naming": "factory",
        "priming": "middleware.prefix_warmup",
        "rehearsal": "dry_run",
        "retrying": "middleware.retries",
        "stack": "session",
        "stores": "middleware.cache_stores",
        "watching": "middleware.health_check",
    }.items()
}

NAMES = {
    "dualjudge.llm": {"Account": "Session", "Tallied": "UsageTracker"},
    "dualjudge.llm.dry_run": {
        "Extreme": "EstimateBound",
        "Rehearsal": "DryRunProvider",
        "Stage": "DryRun",
    },
    "dualjudge.llm.embedded.engine": {
        "Reader": "Engine",
        "split_shared": "dualjudge.llm.embedded.prefixes.split_shared",
    },
    "dualjudge.llm.embedded.network": {"Opaque": "TransformersCache", "Plain": "SequentialNetwork"},
    "dualjudge.llm.embedded.packed_attention": {"Packed": "PackedNetwork"},
    "dualjudge.llm.embedded.prefixes": {"Prefixes": "PrefixCache"},
    "dualjudge.llm.hosted.errors": {
        "Fault": "ErrorRule",
        "connection_fault": "connection_error",
        "diagnose": "classify",
    },
    "dualjudge.llm.hosted.litellm_client": {
        "Listing": "dualjudge.llm.hosted.model_list.ModelInfo",
        "listing": "dualjudge.llm.hosted.model_list.model_info",
    },
    "dualjudge.llm.hosted.responses": {"Rejection": "ErrorResponse"},
    "dualjudge.llm.middleware.budget": {"dearest_price": "highest_price"},
    "dualjudge.llm.middleware.cache_stores": {"Database": "SqliteStore", "Files": "FileStore"},
    "dualjudge.llm.middleware.circuit_breaker": {"Halt": "CircuitBreaker", "Halting": "FailFast"},
    "dualjudge.llm.middleware.concurrency": {"Limited": "ConcurrencyLimit"},
    "dualjudge.llm.middleware.health_check": {"Watched": "HealthCheck"},
    "dualjudge.llm.middleware.metering": {"Tallied": "UsageTracker"},
    "dualjudge.llm.middleware.prefix_warmup": {"Primed": "PrefixWarmup"},
    "dualjudge.llm.provider": {"MayRecur": "AmbiguousRefusal"},
    "dualjudge.llm.replies": {
        name: f"dualjudge.llm.{name}"
        for name in ("Unreadable", "objects_with", "read_answer", "read_prose", "split_reply")
    },
    "dualjudge.llm.session": {"Account": "Session", "Equipped": "ManagedProvider"},
}

MEMBERS = {
    "dualjudge.llm.dry_run": {"DryRun": {"hits": "cache_hits", "rehearsals": "providers"}},
    "dualjudge.llm.embedded.engine": {"Context": {"odds_of": "probabilities_of"}},
    "dualjudge.llm.middleware.budget": {"Budget": {"hold_for": "reserve"}},
    "dualjudge.llm.middleware.circuit_breaker": {
        "CircuitBreaker": {"clear": "reset", "set": "trip"},
        "FailFast": {"halt": "breaker"},
    },
    "dualjudge.llm.session": {
        "ManagedProvider": {"account": "session", "halt": "breaker", "limited": "limiter"},
        "Session": {"equip": "manage"},
    },
}
