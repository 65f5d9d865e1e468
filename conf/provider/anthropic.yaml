_target_: dualjudge.llm.Anthropic
model: claude-sonnet-5-5
base_url: null  # By default ANTHROPIC_BASE_URL, else Anthropic's own.
api_key_env: null  # A variable's name, never the key. By default ANTHROPIC_API_KEY.
concurrency: 16  # The most calls in flight at once.
timeout: 300  # The deadline for one call, in seconds.
structured_output: true  # Send the JSON Schema of the reply, if the model supports one.
# Each of these three is sent only if it is not null.
temperature: null
max_tokens: 16000  # The service needs a limit, and thinking counts toward it.
reasoning_effort: null
# US dollars for a million tokens. Set both or neither. By default from LiteLLM's list.
input_price: null
output_price: null
batch_api: false  # Half the price, and replies within a day. See docs/speed.md.
batch_wait: null  # Seconds to wait for batches. null waits to the end; 0 sends them and leaves.
batch_cancel: false  # Cancel the run's open batches, keep their finished replies, and stop.
service_tier: null  # This provider has none.
extra_body: null  # Further fields for every request, such as {top_p: 0.9}.
extra_headers_env: null  # The name of a variable that holds further headers.
