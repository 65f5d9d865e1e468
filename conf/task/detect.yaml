_target_: dualjudge.tasks.DetectTask
