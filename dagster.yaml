telemetry:
  enabled: false
nux:
  enabled: false
run_coordinator:
  module: dagster.core.run_coordinator
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 1
    # One training already uses every core, or the whole GPU.
    tag_concurrency_limits:
      - {key: dagster/backfill, limit: 1}
