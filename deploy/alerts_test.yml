# For promtool test rules. Each case lists every alert that fires, with one sample a minute.
rule_files: [alerts.yml]
tests:
  - name: a cluster that is well, through a restart and a few failures
    interval: 1m
    input_series:
      - {series: 'up{job="wardrik", instance="a"}', values: 1x20 0 0 1x50}
      - {series: 'wardrik_in_touch{job="wardrik", instance="a"}', values: 1x20 _ 0 1x50}
      - {series: 'up{job="wardrik", instance="b"}', values: 1x72}
      - {series: 'wardrik_in_touch{job="wardrik", instance="b"}', values: 1x72}
      - {series: 'wardrik_members{job="wardrik", instance="a"}', values: 3x72}
      - {series: 'wardrik_failures_tolerated{job="wardrik", instance="a"}', values: 1x20 0 0 1x50}
      - {series: 'wardrik_raft_elections_total{job="wardrik", instance="a"}', values: 1x20 2x51}
      - {series: 'wardrik_disk_free_bytes{job="wardrik", instance="a"}', values: 50000000000-1000000x72}
      - {series: 'wardrik_runs_total{job="wardrik", instance="a", status="completed"}', values: 0+100x72}
      - {series: 'wardrik_runs_total{job="wardrik", instance="a", status="failed"}', values: 0+1x72}
      - {series: 'wardrik_tool_calls_total{job="wardrik", instance="a", source="workers", outcome="tool_error"}', values: 0+10x72}
      - {series: 'wardrik_spend_usd_total{job="wardrik", instance="a"}', values: 0+0.1x72}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[70m])
        eval_time: 70m
        exp_samples: []

  - name: a cluster of one has no failure to spare, by choice
    interval: 1m
    input_series:
      - {series: 'wardrik_members{job="wardrik", instance="a"}', values: 1x15}
      - {series: 'wardrik_failures_tolerated{job="wardrik", instance="a"}', values: 0x15}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[15m])
        eval_time: 15m
        exp_samples: []

  - name: one of three is down
    interval: 1m
    input_series:
      - {series: 'up{job="wardrik", instance="a"}', values: 0x15}
      - {series: 'up{job="wardrik", instance="b"}', values: 1x15}
      - {series: 'wardrik_members{job="wardrik", instance="b"}', values: 3x15}
      - {series: 'wardrik_failures_tolerated{job="wardrik", instance="b"}', values: 0x15}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="WardrikNodeDown"}', value: 1}
          - {labels: '{alertname="WardrikNoFailureToSpare"}', value: 1}

  - name: the survivor has no quorum
    interval: 1m
    input_series:
      - {series: 'up{job="wardrik", instance="a"}', values: 1x5}
      - {series: 'wardrik_in_touch{job="wardrik", instance="a"}', values: 0x5}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="WardrikNoQuorum"}', value: 1}
          - {labels: '{alertname="WardrikNodeOutOfTouch"}', value: 1}

  - name: all are down
    interval: 1m
    input_series:
      - {series: 'up{job="wardrik", instance="a"}', values: 0x5}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="WardrikNoQuorum"}', value: 1}
          - {labels: '{alertname="WardrikNodeDown"}', value: 1}

  - name: the network flaps
    interval: 1m
    input_series:
      - {series: 'wardrik_raft_elections_total{job="wardrik", instance="a"}', values: 0+1x15}
      - {series: 'wardrik_fenced_total{job="wardrik", instance="a"}', values: 0+1x15}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="WardrikLeaderUnstable"}', value: 1}
          - {labels: '{alertname="WardrikNodeFlapping"}', value: 1}

  - name: a slow disk
    interval: 1m
    input_series:
      - {series: 'wardrik_commit_duration_seconds_bucket{job="wardrik", instance="a", le="0.256"}', values: 0+90x20}
      - {series: 'wardrik_commit_duration_seconds_bucket{job="wardrik", instance="a", le="0.512"}', values: 0+100x20}
      - {series: 'wardrik_commit_duration_seconds_bucket{job="wardrik", instance="a", le="+Inf"}', values: 0+100x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WardrikSlowCommits"}', value: 1}

  - name: a disk that fills
    interval: 1m
    input_series:
      - {series: 'wardrik_disk_free_bytes{job="wardrik", instance="a"}', values: 50000000000-100000000x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WardrikDiskFilling"}', value: 1}

  - name: a full disk
    interval: 1m
    input_series:
      - {series: 'wardrik_disk_free_bytes{job="wardrik", instance="a"}', values: 400000000x40}
      - {series: 'wardrik_disk_low{job="wardrik", instance="a"}', values: 1x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WardrikDiskFilling"}', value: 1}
          - {labels: '{alertname="WardrikDiskFull"}', value: 1}

  - name: damage that is not repaired
    interval: 1m
    input_series:
      - {series: 'wardrik_damaged{job="wardrik", instance="a"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WardrikDamaged"}', value: 1}

  - name: an upgrade left half done
    interval: 1m
    input_series:
      - {series: 'wardrik_build_info{job="wardrik", instance="a", version="v1"}', values: 1x65}
      - {series: 'wardrik_build_info{job="wardrik", instance="b", version="v2"}', values: 1x65}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="WardrikMixedVersions"}', value: 1}

  - name: the first internal error
    interval: 1m
    input_series:
      - {series: 'up{job="wardrik", instance="a"}', values: 1x20}
      - {series: 'wardrik_http_requests_total{job="wardrik", instance="a", operation="agent.ask", code="500"}', values: _x15 1x5}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WardrikInternalErrors"}', value: 1}

  - name: an internal error long ago
    interval: 1m
    input_series:
      - {series: 'up{job="wardrik", instance="a"}', values: 1x30}
      - {series: 'wardrik_http_requests_total{job="wardrik", instance="a", operation="agent.ask", code="500"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: a provider is down
    interval: 1m
    input_series:
      - {series: 'wardrik_model_calls_total{job="wardrik", instance="a", provider="openai", outcome="provider_error"}', values: 0+5x15}
      - {series: 'wardrik_model_calls_total{job="wardrik", instance="a", provider="anthropic", outcome="ok"}', values: 0+50x15}
      - {series: 'wardrik_runs_total{job="wardrik", instance="a", status="failed"}', values: 0+1x15}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="WardrikModelCallsFailing"}', value: 1}
          - {labels: '{alertname="WardrikRunsFailing"}', value: 1}

  - name: workers die in their calls
    interval: 1m
    input_series:
      - {series: 'wardrik_tool_calls_total{job="wardrik", instance="a", source="workers", outcome="may_have_run"}', values: 0+1x15}
      - {series: 'wardrik_interrupts_total{job="wardrik", instance="a", reason="in_doubt"}', values: 0x10 1x5}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="WardrikToolsUnreachable"}', value: 1}
          - {labels: '{alertname="WardrikCallInDoubt"}', value: 1}

  - name: a runaway agent
    interval: 1m
    input_series:
      - {series: 'wardrik_spend_usd_total{job="wardrik", instance="a"}', values: 0+1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="WardrikHighSpend"}', value: 1}
