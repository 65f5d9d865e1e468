_target_: dualjudge.llm.Local
model: HuggingFaceTB/SmolLM2-360M-Instruct  # Any chat model on the Hub, or a folder.
device: auto  # A GPU if there is one. Or cpu, cuda:1, mps.
dtype: auto  # bfloat16 where the hardware has it, else float32.
reason_words: 12  # 0 writes no reasons, which is faster.
max_criteria: 3
concurrency: 16  # The most replies that are written together.
batch_tokens: 16384  # The most tokens that they and their prompts hold in memory.
reuse_tokens: 8192  # Of recent prompts, kept for those that begin alike. 0 keeps none.
