criteria:
  - {name: Correct, description: Everything that it says is true, weight: 3}
  - {name: Concise, description: It has no more words than it needs, weight: 1}
