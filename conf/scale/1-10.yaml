_target_: dualjudge.judging.Scales
scoring: 1-10
comparison: 1-9
