_target_: dualjudge.llm.DashScope
model: qwen3.7-plus
base_url: null  # By default DASHSCOPE_BASE_URL, else the Singapore region's.
api_key_env: null  # A variable's name, never the key. By default DASHSCOPE_API_KEY.
enable_thinking: false  # null leaves it to the model.
concurrency: 16  # The most calls in flight at once.
timeout: 300  # The deadline for one call, in seconds.
structured_output: true  # Send the JSON Schema of the reply, if the model supports one.
# Each of these three is sent only if it is not null.
temperature: null
max_tokens: null
reasoning_effort: null
# US dollars for a million tokens. Set both or neither. By default from LiteLLM's list.
input_price: null
output_price: null
batch_api: false  # This provider has none.
service_tier: null  # This provider has none.
extra_body: null  # Further fields for every request, such as {top_p: 0.9}.
extra_headers_env: null  # The name of a variable that holds further headers.
