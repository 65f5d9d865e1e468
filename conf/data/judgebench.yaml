defaults:
  - sample  # For max_samples, shard, encoding and columns.

_target_: dualjudge.data.JudgeBench
split: null  # gpt, claude or all. Null is gpt, or the whole file where path is one.
path: null  # A copy of it: a file, or a folder of gpt.jsonl and claude.jsonl. Null is the Hub.
