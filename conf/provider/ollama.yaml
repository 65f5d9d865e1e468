_target_: dualjudge.llm.Ollama
model: gemma4
base_url: null  # By default OLLAMA_HOST, else http://localhost:11434.
api_key_env: null  # A variable's name, never the key. By default OLLAMA_API_KEY, if set.
num_ctx: 16384  # Tokens for prompt and reply. A longer prompt fails its pair.
concurrency: 2  # The most calls in flight at once.
timeout: 600  # The deadline for one call, in seconds.
structured_output: true  # Send the JSON Schema of the reply, if the model supports one.
# Each of these three is sent only if it is not null.
temperature: null
max_tokens: null
reasoning_effort: null
# US dollars for a million tokens. Set both or neither. By default 0; unknown for a cloud model.
input_price: null
output_price: null
batch_api: false  # This provider has none.
service_tier: null  # This provider has none.
extra_body: null  # Further fields for every request, such as {top_p: 0.9}.
extra_headers_env: null  # The name of a variable that holds further headers.
