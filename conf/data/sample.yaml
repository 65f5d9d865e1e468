_target_: dualjudge.data.Sample
max_samples: null
shard: null  # I/N, as in 2/8: that part of the sample. task=collect merges the parts.
encoding: utf-8
columns:  # Name a column only where its own name doesn't say what it is.
  question: null
  response_a: null
  response_b: null
  chosen: null  # Preference data has these two in place of response_a, response_b and label.
  rejected: null
  prompt: null  # Single responses, for task=detect, have these two.
  response: null
  id: null
  category: null
  label: null
  reference: null
