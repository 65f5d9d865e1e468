_target_: dualjudge.llm.Azure
model: gpt-6.1-terra  # The deployment's name.
base_url: null  # https://NAME.openai.azure.com. By default AZURE_OPENAI_ENDPOINT.
api_key_env: null  # A variable's name, never the key. By default AZURE_OPENAI_API_KEY.
api_version: null  # By default OPENAI_API_VERSION, else v1.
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
