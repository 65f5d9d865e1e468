# Rank four systems, with every pair of them compared.
task: compare
compare.systems: systems.yaml
compare.pairs: all
data: file
data.path: questions.csv
aggregator: direct
