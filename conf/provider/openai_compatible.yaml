_target_: dualjudge.llm.OpenAICompatible
model: ???
base_url: ???  # Such as http://localhost:8000/v1
api_key_env: OPENAI_COMPATIBLE_API_KEY  # The variable's name, never the key. It may be unset.
concurrency: 16
timeout: 300  # Seconds for a whole call.
# These are sent only where set.
temperature: null
max_tokens: null
reasoning_effort: null
# US dollars for a million tokens: both or neither.
input_price: null
output_price: null
