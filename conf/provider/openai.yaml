_target_: dualjudge.llm.OpenAI
model: gpt-6.1-terra
base_url: null  # By default OPENAI_BASE_URL, else OpenAI's own.
api_key_env: null  # A variable's name, never the key. By default OPENAI_API_KEY.
concurrency: 16
timeout: 300  # Seconds for a whole call.
structured_output: true  # Hold replies to a schema, where the judge can.
# These are sent only where set.
temperature: null
max_tokens: null
reasoning_effort: null
# US dollars for a million tokens: both or neither. By default from LiteLLM's list.
input_price: null
output_price: null
