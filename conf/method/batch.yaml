_target_: dualjudge.judging.Batch
