_target_: dualjudge.judging.Dual
max_weight: 0.75  # Fuzzy's share of the verdict where CR is 0.
half_life: 0.15  # The CR that halves that share.
