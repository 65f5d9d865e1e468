defaults:
  - sample  # For max_samples, shard, encoding and columns.

_target_: dualjudge.data.Hub
path: ???  # The data set's name, as in Anthropic/hh-rlhf.
split: null  # Null is its only split.
subset: null  # Which of its configurations. Null is its default.
