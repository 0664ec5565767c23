# The Dagster instance. Rungwise copies this to RUNGWISE_HOME/dagster/ once; edit it there.
telemetry:
  enabled: false

nux:
  enabled: false

# Capturing a step's output starts helper processes and breaks progress bars. Steps write what
# matters to the event log instead.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

concurrency:
  runs:
    max_concurrent_runs: 4
    # Watchers and schedules evaluate one model at a time: each may fill the machine's memory.
    tag_concurrency_limits:
      - key: rungwise/unattended
        limit: 1

# Ends a run that was launched and never started, so that it keeps no place in the queue.
run_monitoring:
  enabled: true
  start_timeout_seconds: 600

# A sensor that finds nothing still leaves a tick, every few seconds.
retention:
  sensor:
    purge_after_days:
      skipped: 2
