_target_: dualjudge.judging.Direct
