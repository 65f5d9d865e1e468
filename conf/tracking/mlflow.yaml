_target_: dualjudge.runs.MLflow
uri: null  # Null is a SQLite store in output_dir.
