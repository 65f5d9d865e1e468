_target_: dualjudge.llm.DashScope
model: qwen3.7-plus
base_url: null  # By default DASHSCOPE_BASE_URL, else the Singapore region's.
api_key_env: null  # A variable's name, never the key. By default DASHSCOPE_API_KEY.
enable_thinking: false  # null leaves it to the model.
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
