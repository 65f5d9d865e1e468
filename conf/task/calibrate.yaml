_target_: dualjudge.tasks.CalibrateTask
