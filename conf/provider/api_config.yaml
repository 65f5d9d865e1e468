_target_: dualjudge.llm.from_api_config
path: api_config.json  # {"default": {"type", "api_key", "base_url", "model"}, ...}
name: default  # The entry to use.
# Each of these replaces the entry's own value, unless it is null.
model: null
base_url: null
concurrency: null
timeout: null
structured_output: null
temperature: null
max_tokens: null
reasoning_effort: null
input_price: null
output_price: null
service_tier: null
batch_api: null
batch_wait: null
batch_cancel: null
extra_body: null
extra_headers_env: null
