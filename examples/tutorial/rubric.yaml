criteria:
  - {name: Correct, description: The command or fact is right, weight: 3}
  - {name: Complete, description: It says what the user needs to know, weight: 2}
  - {name: Concise, description: It has no more words than it needs, weight: 1}
