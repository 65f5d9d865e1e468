_target_: dualjudge.judging.PerCategory
criteria_config: null  # A criteria file to judge by. With none, the judge writes one first.
samples_per_category: 15
