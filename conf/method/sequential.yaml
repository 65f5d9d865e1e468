_target_: dualjudge.judging.Sequential
