_target_: dualjudge.llm.Ollama
model: gemma4
base_url: null  # By default OLLAMA_HOST, else http://localhost:11434.
api_key_env: null  # A variable's name, never the key. By default OLLAMA_API_KEY, if set.
num_ctx: 16384  # Tokens for prompt and reply. A longer prompt fails its pair.
concurrency: 2
timeout: 600  # Seconds for a whole call.
structured_output: true  # Hold replies to a schema, where the judge can.
# These are sent only where set.
temperature: null
max_tokens: null
reasoning_effort: null
# US dollars for a million tokens: both or neither. By default 0, or unknown for a cloud model.
input_price: null
output_price: null
