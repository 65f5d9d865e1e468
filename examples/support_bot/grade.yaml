task: grade
project: support-bot
data: file
data.path: answers.jsonl
grade.rubric: rubric.yaml
