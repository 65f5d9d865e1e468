_target_: dualjudge.llm.OpenAICompatible
model: ???
base_url: null  # Such as http://localhost:8000/v1. By default OPENAI_COMPATIBLE_BASE_URL.
api_key_env: null  # A variable's name, never the key. By default OPENAI_COMPATIBLE_API_KEY, if set.
concurrency: 16  # The most calls in flight at once.
timeout: 300  # The deadline for one call, in seconds.
structured_output: true  # Send the JSON Schema of the reply, if the model supports one.
# Each of these three is sent only if it is not null.
temperature: null
max_tokens: null
reasoning_effort: null
# US dollars for a million tokens. Set both or neither. By default unknown.
input_price: null
output_price: null
service_tier: null  # Sent only if it is not null.
batch_api: false  # This provider has none.
extra_body: null  # Further fields for every request, such as {top_p: 0.9}.
extra_headers_env: null  # The name of a variable that holds further headers.
