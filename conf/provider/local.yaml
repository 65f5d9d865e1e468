_target_: dualjudge.llm.Local
model: HuggingFaceTB/SmolLM2-360M-Instruct  # Any chat model on the Hub, or a folder.
device: auto  # A GPU if there is one. Or cpu, cuda:1, mps.
dtype: auto  # bfloat16 where the hardware has it, else float32.
reason_words: 12  # 0 writes no reasons, which is faster.
max_criteria: 3
concurrency: 1
