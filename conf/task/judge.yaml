_target_: dualjudge.tasks.JudgeTask
