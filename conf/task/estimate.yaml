_target_: dualjudge.tasks.EstimateTask
