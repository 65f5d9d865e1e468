task: compare
compare.systems: [old.jsonl, new.jsonl]
compare.gate: better
mode: category
mode.criteria_config: rubric.yaml
