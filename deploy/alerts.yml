# Prometheus rules. docs/operating/monitoring.md says what to do about each, and alerts_test.yml tests them.
groups:
  - name: wardrik-cluster
    rules:
      - alert: WardrikNoQuorum
        expr: |
          max by (job) (wardrik_in_touch) == 0
          or
          max by (job) (up{job=~"wardrik.*"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node of {{ $labels.job }} is in touch with a quorum, so nothing is served."

      - alert: WardrikNodeDown
        expr: up{job=~"wardrik.*"} == 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: WardrikNodeOutOfTouch
        expr: wardrik_in_touch == 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs, but is cut off or behind."

      - alert: WardrikNoFailureToSpare
        expr: |
          max by (job) (wardrik_failures_tolerated) == 0
          and
          max by (job) (wardrik_members) > 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "One more failure would stop {{ $labels.job }}."

      - alert: WardrikLeaderUnstable
        expr: max by (job) (increase(wardrik_raft_elections_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps changing its leader."

      - alert: WardrikNodeFlapping
        expr: increase(wardrik_fenced_total[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps losing its agents to failover."

      - alert: WardrikSlowCommits
        expr: histogram_quantile(0.99, sum by (job, le) (rate(wardrik_commit_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One commit in a hundred on {{ $labels.job }} takes over 250 ms."

      - alert: WardrikDiskFilling
        expr: |
          wardrik_disk_free_bytes < 2 * 1024 ^ 3
          or
          predict_linear(wardrik_disk_free_bytes[6h], 24 * 3600) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} has under 2 GiB free, or will be full within a day."

      - alert: WardrikDiskFull
        expr: wardrik_disk_low == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses new work for want of disk space."

      - alert: WardrikDamaged
        expr: wardrik_damaged == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a damaged file, and has not been rebuilt."

      - alert: WardrikMixedVersions
        expr: count by (job) (count by (job, version) (wardrik_build_info)) > 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The nodes of {{ $labels.job }} run different releases."

      # This does without increase, which would miss the first error of each operation.
      - alert: WardrikInternalErrors
        expr: |
          sum by (job, instance) (wardrik_http_requests_total{code="500"})
            > (sum by (job, instance) (wardrik_http_requests_total{code="500"} offset 10m) or 0 * sum by (job, instance) (up))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has answered 500."

  - name: wardrik-agents
    rules:
      - alert: WardrikRunsFailing
        expr: |
          sum by (job) (increase(wardrik_runs_total{status="failed"}[10m])) >= 5
          and
          sum by (job) (increase(wardrik_runs_total{status="failed"}[10m]))
            / sum by (job) (increase(wardrik_runs_total[10m])) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over a fifth of the runs on {{ $labels.job }} fail."

      - alert: WardrikModelCallsFailing
        expr: |
          sum by (job, provider) (increase(wardrik_model_calls_total{outcome!~"ok|cancelled"}[10m])) >= 5
          and
          sum by (job, provider) (increase(wardrik_model_calls_total{outcome!~"ok|cancelled"}[10m]))
            / sum by (job, provider) (increase(wardrik_model_calls_total[10m])) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over a fifth of the calls to {{ $labels.provider }} fail."

      - alert: WardrikToolsUnreachable
        expr: |
          sum by (job, source) (increase(wardrik_tool_calls_total{outcome=~"not_sent|may_have_run"}[10m])) >= 5
          and
          sum by (job, source) (increase(wardrik_tool_calls_total{outcome=~"not_sent|may_have_run"}[10m]))
            / sum by (job, source) (increase(wardrik_tool_calls_total[10m])) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over a fifth of the calls to {{ $labels.source }} get no answer."

      - alert: WardrikCallInDoubt
        expr: sum by (job) (increase(wardrik_interrupts_total{reason="in_doubt"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A tool call on {{ $labels.job }} may have run, and waits for a person."

      # Set this to what would surprise you.
      - alert: WardrikHighSpend
        expr: sum by (job) (increase(wardrik_spend_usd_total[1h])) > 50
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has spent over 50 US dollars in an hour."
