_target_: dualjudge.tasks.UiTask
port: 5000  # On 127.0.0.1.
