_target_: dualjudge.tasks.AlignTask
max_cases: 40  # The most labelled cases that the judge learns its rules from.
max_chars: 60000  # The most characters of those cases in all. The longest texts are cut to fit.
