# Is the new system prompt better than the old one?
task: compare
compare.systems: systems.yaml
data: file
data.path: questions.csv
mode: category
mode.criteria_config: rubric.yaml
