_target_: dualjudge.tasks.CollectTask
