telemetry:
  enabled: false
nux:
  enabled: false
run_coordinator:
  module: dagster.core.run_coordinator
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 1
concurrency:
  runs:
    max_concurrent_runs: 4
  pools:
    # One training already uses every core, or a whole GPU. `xfer ui` raises this to the number of GPUs.
    default_limit: 1
    granularity: run
# A run that was killed is tried again. One that failed by itself would only fail again.
run_retries:
  enabled: true
  max_retries: 2
  retry_on_asset_or_op_failure: false
