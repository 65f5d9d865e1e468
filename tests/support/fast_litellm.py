"""What DualJudge sets before it imports LiteLLM, which would otherwise download its price list."""

OFFLINE = {
    "LITELLM_OFFLINE_MODE": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
}
