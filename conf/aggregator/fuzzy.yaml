_target_: dualjudge.judging.Fuzzy
