task: compare
compare.systems: [old.jsonl, new.jsonl]
compare.gate: not_worse
mode: category
mode.criteria_config: rubric.yaml
