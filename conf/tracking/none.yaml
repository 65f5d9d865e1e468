_target_: dualjudge.runs.NoTracking
