_target_: dualjudge.tasks.GradeTask
