_target_: dualjudge.llm.OpenAI
model: gpt-6.1-terra
base_url: ${oc.env:OPENAI_BASE_URL,https://api.openai.com/v1}
api_key_env: OPENAI_API_KEY  # The variable's name, never the key.
concurrency: 16
timeout: 300  # Seconds for a whole call.
# These are sent only where set.
temperature: null
max_tokens: null
reasoning_effort: null
# US dollars for a million tokens: both or neither.
input_price: null
output_price: null
