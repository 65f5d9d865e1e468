_target_: dualjudge.judging.Scales
scoring: 1-5
comparison: 1-5
