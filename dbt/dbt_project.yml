name: xfer
profile: xfer
config-version: 2

flags:
  send_anonymous_usage_stats: false

models:
  xfer:
    marts:
      # Each mart is a Parquet file, so that no reader ever holds a lock on a database.
      +materialized: external
