_target_: dualjudge.tasks.DiscoverTask
sample: 200  # How many responses the judge looks for problems in.
max_kinds: 12  # The most kinds that it groups them into.
max_chars: 60000  # The most characters of the problems that it groups, in all.
