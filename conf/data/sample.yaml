_target_: dualjudge.data.Sample
max_samples: null  # Use a seeded sample of this size. Null uses all the data.
shard: null  # I/N, as in 2/8, runs part I of N. task=collect merges the parts.
encoding: utf-8
labels: null  # What the data's own label values mean, as in 'data.labels={0:tie,1:A,2:B}'.
turns: last  # all judges each conversation whole, and not only what follows the user's last turn.
rows: null  # The path (JMESPath) to the rows in nested data, as in results.items.
columns:  # A column whose name isn't recognised, or a path such as inputs.text. `none` ignores one.
  question: null
  response_a: null
  response_b: null
  chosen: null  # Preference data has these two in place of response_a, response_b and label.
  rejected: null
  prompt: null  # Single responses, for task=grade and task=detect, have these two.
  response: null
  id: null
  category: null
  label: null
  reference: null
  input: null  # Material that follows the question, as Alpaca's input follows its instruction.
  system: null  # The system prompt.
  history: null  # Earlier turns of the conversation.
  tools: null  # The tools that the model could call.
  turn: null  # Which turn of two whole conversations the label is about, as in MT-Bench.
  system_a: null  # The names of the models or prompts that wrote the two responses.
  system_b: null
  winner: null  # Votes, for task=rank, have a winner or p_a, the probability that A is better.
  p_a: null
  length_a: null
  length_b: null
