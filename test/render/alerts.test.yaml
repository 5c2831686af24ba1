# For `promtool test rules`. Time starts at 0, with one sample a minute.
rule_files: [../../charts/propagator/files/alerts.yaml]
tests:
  - name: a healthy installation, with a standby and a paused rollout, is silent
    interval: 1m
    input_series:
      - { series: 'propagator_leader{instance="a"}', values: 1+0x90 }
      - { series: 'propagator_leader{instance="b"}', values: 0+0x90 }
      - { series: 'propagator_watch_age_seconds{resource="secrets"}', values: 44+0x90 }
      - { series: 'propagator_certificate_expiry_timestamp_seconds{certificate="serving"}', values: 2592000+0x90 }
      - { series: 'propagator_webhook_narrowed{configuration="propagator-specs"}', values: 0+0x90 }
      - { series: 'propagator_ready{cr_name="synced"}', values: 1+0x90 }
      - { series: 'propagator_rollout_phase{cr_name="synced", phase="Halted"}', values: 0+0x90 }
      - { series: 'propagator_ready{cr_name="paused"}', values: 0+0x90 }
      - { series: 'propagator_rollout_phase{cr_name="paused", phase="Paused"}', values: 1+0x90 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 90m, exp_samples: [] }

  - name: only a standby is left
    interval: 1m
    input_series:
      - { series: propagator_leader, values: 0+0x10 }
    promql_expr_test:
      - expr: &firing count by (alertname, cr_name) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="PropagatorNoLeader"}', value: 1 }
          - { labels: '{alertname="PropagatorWebhookDown"}', value: 1 }

  - name: each trouble raises one alert
    interval: 1m
    input_series:
      - { series: propagator_leader, values: 1+0x90 }
      - { series: 'propagator_watch_age_seconds{resource="secrets"}', values: 0+60x90 }
      - { series: 'propagator_certificate_expiry_timestamp_seconds{certificate="serving"}', values: 86400+0x90 }
      - { series: 'propagator_ready{cr_name="stuck"}', values: 0+0x90 }
      - { series: 'propagator_ready{cr_name="halted"}', values: 0+0x90 }
      - { series: 'propagator_rollout_phase{cr_name="halted", phase="Halted"}', values: 1+0x90 }
      - { series: 'propagator_rollout_phase{cr_name="undone", phase="RolledBack"}', values: 1+0x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - { labels: '{alertname="PropagatorWatchStale"}', value: 1 }
          - { labels: '{alertname="PropagatorCertificateExpiring"}', value: 1 }
          - { labels: '{alertname="PropagatorNotReady", cr_name="stuck"}', value: 1 }
          - { labels: '{alertname="PropagatorRolloutFailed", cr_name="halted"}', value: 1 }
          - { labels: '{alertname="PropagatorRolloutFailed", cr_name="undone"}', value: 1 }

  - name: a narrowed configuration raises one alert for all replicas, and a passing difference none
    interval: 1m
    input_series:
      - { series: 'propagator_webhook_narrowed{configuration="propagator-specs", instance="a"}', values: 1+0x20 }
      - { series: 'propagator_webhook_narrowed{configuration="propagator-specs", instance="b"}', values: 1+0x20 }
      - { series: 'propagator_webhook_narrowed{configuration="propagator-copies", instance="a"}', values: 0+0x16 1+0x3 }
    promql_expr_test:
      - expr: count by (configuration) (ALERTS{alertname="PropagatorWebhookNarrowed", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{configuration="propagator-specs"}', value: 1 }
