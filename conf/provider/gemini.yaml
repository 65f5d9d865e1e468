_target_: dualjudge.llm.Gemini
model: gemini-3.8-flash
base_url: null  # By default GOOGLE_GEMINI_BASE_URL, else Google's own.
api_key_env: null  # A variable's name, never the key. By default GEMINI_API_KEY or GOOGLE_API_KEY.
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
service_tier: null  # Such as flex, for half the price and slower replies.
batch_api: false  # Half the price, and replies within a day. See docs/speed.md.
batch_wait: null  # Seconds to wait for batches. null waits to the end; 0 sends them and leaves.
batch_cancel: false  # Cancel the run's open batches, keep their finished replies, and stop.
extra_body: null  # Further fields for every request, such as {top_p: 0.9}.
extra_headers_env: null  # The name of a variable that holds further headers.
