_target_: dualjudge.llm.Anthropic
model: claude-sonnet-5-5
base_url: null  # By default ANTHROPIC_BASE_URL, else Anthropic's own.
api_key_env: null  # A variable's name, never the key. By default ANTHROPIC_API_KEY.
concurrency: 16
timeout: 300  # Seconds for a whole call.
structured_output: true  # Hold replies to a schema, where the judge can.
# These are sent only where set.
temperature: null
max_tokens: 16000  # The service needs a limit, and thinking counts toward it.
reasoning_effort: null
# US dollars for a million tokens: both or neither. By default from LiteLLM's list.
input_price: null
output_price: null
