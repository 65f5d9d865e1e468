# To try a hosted model, write model: "openai:gpt-6.1-terra" in both.
old:
  model: local:HuggingFaceTB/SmolLM2-360M-Instruct
  system_prompt: You are a helpful assistant. Answer in a few sentences.
  max_tokens: 160
new:
  model: local:HuggingFaceTB/SmolLM2-360M-Instruct
  system_prompt: Answer in one short sentence.
  max_tokens: 160
