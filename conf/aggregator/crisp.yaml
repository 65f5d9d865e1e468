_target_: dualjudge.judging.Crisp
