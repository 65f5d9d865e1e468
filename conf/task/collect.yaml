_target_: dualjudge.tasks.collect.CollectTask
