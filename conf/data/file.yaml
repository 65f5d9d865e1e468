defaults:
  - sample  # For max_samples, shard, encoding and columns.

_target_: dualjudge.data.File
path: ???  # JSON Lines, JSON, CSV, TSV, Parquet or xlsx.
sheet: null  # In a workbook. Null is the one sheet that holds such data.
