_target_: dualjudge.llm.OpenAICompatible
model: ???
base_url: null  # Such as http://localhost:8000/v1. By default OPENAI_COMPATIBLE_BASE_URL.
api_key_env: null  # A variable's name, never the key. By default OPENAI_COMPATIBLE_API_KEY, if set.
concurrency: 16
timeout: 300  # Seconds for a whole call.
structured_output: true  # Hold replies to a schema, where the judge can.
# These are sent only where set.
temperature: null
max_tokens: null
reasoning_effort: null
# US dollars for a million tokens: both or neither. By default unknown.
input_price: null
output_price: null
