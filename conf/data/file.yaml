defaults:
  - sample  # For max_samples, encoding and columns.

_target_: dualjudge.data.File
path: ???  # JSON or JSON Lines.
