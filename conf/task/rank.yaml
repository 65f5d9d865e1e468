_target_: dualjudge.tasks.RankTask
