_target_: dualjudge.tasks.CompareTask
