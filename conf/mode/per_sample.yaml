_target_: dualjudge.judging.PerSample
