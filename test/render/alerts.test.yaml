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

  - name: a halt is critical unless it is known to be in the canary, and a rollback is a warning
    interval: 1m
    input_series:
      - { series: 'propagator_rollout_phase{cr_namespace="a", cr_name="in-canary", phase="Halted"}', values: 1+0x5 }
      - { series: 'propagator_halted_in_canary{cr_namespace="a", cr_name="in-canary"}', values: 1+0x5 }
      - { series: 'propagator_rollout_phase{cr_namespace="a", cr_name="further", phase="Halted"}', values: 1+0x5 }
      - { series: 'propagator_halted_in_canary{cr_namespace="b", cr_name="further"}', values: 1+0x5 }
      - { series: 'propagator_rollout_phase{cr_namespace="a", cr_name="undone", phase="RolledBack"}', values: 1+0x5 }
    promql_expr_test:
      - expr: count by (cr_name, phase, severity) (ALERTS{alertname="PropagatorRolloutFailed", alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - { labels: '{cr_name="in-canary", phase="Halted", severity="warning"}', value: 1 }
          - { labels: '{cr_name="further", phase="Halted", severity="critical"}', value: 1 }
          - { labels: '{cr_name="undone", phase="RolledBack", severity="warning"}', value: 1 }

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

  - name: a CR that is degraded or stalled raises one alert, whatever else follows from that
    interval: 1m
    input_series:
      - { series: 'propagator_ready{cr_name="key-missing"}', values: 1+0x20 }
      - { series: 'propagator_degraded{cr_name="key-missing", reason="KeyNotFound"}', values: 1+0x20 }
      - { series: 'propagator_ready{cr_name="refused"}', values: 0+0x20 }
      - { series: 'propagator_degraded{cr_name="refused", reason="Forbidden"}', values: 1+0x20 }
      - { series: 'propagator_ready{cr_name="refused-in-pause"}', values: 0+0x20 }
      - { series: 'propagator_rollout_phase{cr_name="refused-in-pause", phase="Paused"}', values: 1+0x20 }
      - { series: 'propagator_degraded{cr_name="refused-in-pause", reason="Forbidden"}', values: 1+0x9 stale }
      - { series: 'propagator_degraded{cr_name="refused-in-pause", reason="Contested"}', values: _x10 1+0x10 }
      - { series: 'propagator_ready{cr_name="invalid"}', values: 0+0x20 }
      - { series: 'propagator_degraded{cr_name="invalid", reason="InvalidSpec"}', values: 1+0x20 }
      - { series: 'propagator_stalled{cr_name="invalid", reason="InvalidSpec"}', values: 1+0x20 }
      - { series: 'propagator_ready{cr_name="invalid-in-pause"}', values: 0+0x20 }
      - { series: 'propagator_rollout_phase{cr_name="invalid-in-pause", phase="Paused"}', values: 1+0x20 }
      - { series: 'propagator_degraded{cr_name="invalid-in-pause", reason="InvalidContent"}', values: 1+0x20 }
      - { series: 'propagator_stalled{cr_name="invalid-in-pause", reason="InvalidContent"}', values: 1+0x20 }
      - { series: 'propagator_ready{cr_name="halted"}', values: 0+0x20 }
      - { series: 'propagator_rollout_phase{cr_name="halted", phase="Halted"}', values: 1+0x20 }
      - { series: 'propagator_degraded{cr_name="halted", reason="Halted"}', values: 1+0x20 }
      - { series: 'propagator_stalled{cr_name="halted", reason="Halted"}', values: 1+0x20 }
    promql_expr_test:
      - expr: &ofResources count by (alertname, cr_name) (ALERTS{alertstate="firing", cr_name!=""})
        eval_time: 4m
        exp_samples:
          - &halted { labels: '{alertname="PropagatorRolloutFailed", cr_name="halted"}', value: 1 }
      - expr: *ofResources
        eval_time: 14m
        exp_samples:
          - *halted
          - &invalid { labels: '{alertname="PropagatorStalled", cr_name="invalid"}', value: 1 }
          - &invalidInPause { labels: '{alertname="PropagatorStalled", cr_name="invalid-in-pause"}', value: 1 }
      - expr: *ofResources
        eval_time: 15m
        exp_samples:
          - *halted
          - *invalid
          - *invalidInPause
          - { labels: '{alertname="PropagatorDegraded", cr_name="key-missing"}', value: 1 }
          - { labels: '{alertname="PropagatorDegraded", cr_name="refused-in-pause"}', value: 1 }
          - { labels: '{alertname="PropagatorNotReady", cr_name="refused"}', value: 1 }

  - name: a long wait raises one alert, also across a change of leader, and one that has ended none
    interval: 1m
    input_series:
      - { series: 'propagator_held_copies{cr_name="held", instance="a"}', values: 2+0x600 stale }
      - { series: 'propagator_held_copies{cr_name="held", instance="b"}', values: _x603 1+0x900 }
      - { series: 'propagator_held_copies{cr_name="lifted"}', values: 1+0x1400 stale }
      - { series: 'propagator_suspended{cr_name="suspended"}', values: 1+0x1500 }
      - { series: 'propagator_awaiting_approval{cr_name="suspended"}', values: 1+0x1500 }
      - { series: 'propagator_pinned{cr_name="pinned"}', values: 1+0x1500 }
      - { series: 'propagator_pinned{cr_name="pin-revoked"}', values: 1+0x1500 }
      - { series: 'propagator_stalled{cr_name="pin-revoked", reason="Revoked"}', values: 1+0x1500 }
      - { series: 'propagator_awaiting_approval{cr_name="waiting"}', values: 1+0x1500 }
      - { series: 'propagator_ready{cr_name="waiting"}', values: 0+0x1500 }
      - { series: 'propagator_rollout_phase{cr_name="waiting", phase="Paused"}', values: 1+0x1500 }
    promql_expr_test:
      - expr: *ofResources
        eval_time: 3h59m
        exp_samples:
          - &revoked { labels: '{alertname="PropagatorStalled", cr_name="pin-revoked"}', value: 1 }
      - expr: *ofResources
        eval_time: 4h
        exp_samples: &waiting
          - *revoked
          - &approval { labels: '{alertname="PropagatorApprovalWaiting", cr_name="waiting"}', value: 1 }
      - { expr: *ofResources, eval_time: 23h59m, exp_samples: *waiting }
      - expr: *ofResources
        eval_time: 24h
        exp_samples:
          - *revoked
          - *approval
          - { labels: '{alertname="PropagatorHeldTooLong", cr_name="held"}', value: 1 }
          - { labels: '{alertname="PropagatorSuspendedTooLong", cr_name="suspended"}', value: 1 }
          - { labels: '{alertname="PropagatorPinnedTooLong", cr_name="pinned"}', value: 1 }

  - name: a shared certificate alerts two weeks ahead, a public root once it has expired, and an unknown expiry too
    interval: 1m
    input_series:
      - { series: 'propagator_shared_certificate_expiry_timestamp_seconds{cr_name="good"}', values: 1296000+0x70 }
      - { series: 'propagator_shared_certificate_expiry_timestamp_seconds{cr_name="soon"}', values: 1123200+0x70 }
      - { series: 'propagator_shared_certificate_expiry_timestamp_seconds{cr_name="renewed"}', values: 86400+0x30 7776000+0x39 }
      - { series: 'propagator_public_bundle_expiry_timestamp_seconds{cr_name="root-soon"}', values: 86400+0x70 }
      - { series: 'propagator_public_bundle_expiry_timestamp_seconds{cr_name="root-expired"}', values: 60+0x70 }
      - { series: 'propagator_shared_certificate_expiry_unknown{cr_name="garbled", reason="Unreadable"}', values: 1+0x70 }
      - { series: 'propagator_shared_certificate_expiry_unknown{cr_name="new", reason="Pending"}', values: 1 stale }
    promql_expr_test:
      - { expr: *ofResources, eval_time: 59m, exp_samples: [] }
      - expr: *ofResources
        eval_time: 70m
        exp_samples:
          - { labels: '{alertname="PropagatorSharedCertificateExpiring", cr_name="soon"}', value: 1 }
          - { labels: '{alertname="PropagatorSharedCertificateExpiring", cr_name="root-expired"}', value: 1 }
          - { labels: '{alertname="PropagatorSharedCertificateUnreadable", cr_name="garbled"}', value: 1 }

  - name: a halt of restarts alerts after five minutes, also across a change of leader, until the workload recovers
    interval: 1m
    input_series:
      - { series: 'propagator_restarts_halted{instance="a", kind="Deployment", workload_namespace="shop", workload_name="web"}', values: 1+0x2 stale }
      - { series: 'propagator_restarts_halted{instance="b", kind="Deployment", workload_namespace="shop", workload_name="web"}', values: _x4 1+0x5 stale }
      - { series: 'propagator_restarts_halted{instance="a", kind="Deployment", workload_namespace="shop", workload_name="brief"}', values: 1+0x1 stale }
    promql_expr_test:
      - { expr: &halted 'count by (kind, workload_namespace, workload_name) (ALERTS{alertname="PropagatorRestartsHalted", alertstate="firing"})', eval_time: 4m, exp_samples: [] }
      - expr: *halted
        eval_time: 6m
        exp_samples:
          - { labels: '{kind="Deployment", workload_namespace="shop", workload_name="web"}', value: 1 }
      - { expr: *halted, eval_time: 13m, exp_samples: [] }

  - name: a namespace over its memory quota alerts once for all replicas, and not for a short while
    interval: 1m
    input_series:
      - { series: 'propagator_memory_quota_exceeded{instance="a", object_namespace="shop"}', values: 1+0x9 }
      - { series: 'propagator_memory_quota_exceeded{instance="b", object_namespace="shop"}', values: 1+0x9 }
      - { series: 'propagator_memory_quota_exceeded{instance="a", object_namespace="brief"}', values: 1+0x2 stale }
    promql_expr_test:
      - expr: count by (object_namespace) (ALERTS{alertname="PropagatorMemoryQuotaExceeded", alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - { labels: '{object_namespace="shop"}', value: 1 }

  - name: an upstream that is down alerts across a change of leader, its CRs alert once each, and a short outage is silent
    interval: 1m
    input_series:
      - { series: 'propagator_upstream_reachable{instance="a", upstream="down"}', values: 0+0x2 stale }
      - { series: 'propagator_upstream_reachable{instance="b", upstream="down"}', values: _x4 0+0x20 }
      - { series: 'propagator_upstream_reachable{upstream="brief"}', values: 1 0 0 0 1+0x20 }
      - { series: 'propagator_degraded{cr_name="cut-off", reason="UpstreamUnreachable"}', values: 1+0x20 }
      - { series: 'propagator_ready{cr_name="cut-off"}', values: 0+0x20 }
      - { series: 'propagator_degraded{cr_name="paused", reason="UpstreamUnreachable"}', values: 1+0x20 }
      - { series: 'propagator_rollout_phase{cr_name="paused", phase="Paused"}', values: 1+0x20 }
    promql_expr_test:
      - { expr: &ofUpstreams 'count by (alertname, cr_name, upstream) (ALERTS{alertstate="firing", alertname!~"PropagatorNoLeader|PropagatorWebhookDown"})', eval_time: 4m, exp_samples: [] }
      - expr: *ofUpstreams
        eval_time: 6m
        exp_samples: &unreachable
          - { labels: '{alertname="PropagatorUpstreamUnreachable", upstream="down"}', value: 1 }
          - { labels: '{alertname="PropagatorUpstreamUnreachable", cr_name="cut-off"}', value: 1 }
          - { labels: '{alertname="PropagatorUpstreamUnreachable", cr_name="paused"}', value: 1 }
      - { expr: *ofUpstreams, eval_time: 20m, exp_samples: *unreachable }

  - name: a revocation upstream raises one alert within minutes, until the replacement is everywhere
    interval: 1m
    input_series:
      - { series: 'propagator_degraded{cr_name="leaked", reason="RevokedUpstream"}', values: 1+0x20 stale }
      - { series: 'propagator_degraded{cr_name="followed", reason="RevokedUpstream"}', values: 1 stale }
    promql_expr_test:
      - expr: *ofUpstreams
        eval_time: 2m
        exp_samples: &revoked
          - { labels: '{alertname="PropagatorRevokedUpstream", cr_name="leaked"}', value: 1 }
      - { expr: *ofUpstreams, eval_time: 20m, exp_samples: *revoked }
      - { expr: *ofUpstreams, eval_time: 22m, exp_samples: [] }

  - name: a token alerts when it is not renewed, and a short one that is renewed does not
    interval: 1m
    input_series:
      - { series: 'propagator_upstream_token_expiry_timestamp_seconds{upstream="short"}', values: 420+60x20 }
      - { series: 'propagator_upstream_token_renewal_failing{upstream="short"}', values: 0+0x20 }
      - { series: 'propagator_upstream_token_expiry_timestamp_seconds{upstream="failing"}', values: 1728000+0x20 }
      - { series: 'propagator_upstream_token_renewal_failing{upstream="failing"}', values: 1+0x20 }
      - { series: 'propagator_upstream_token_expiry_timestamp_seconds{upstream="late"}', values: 86400+0x20 }
      - { series: 'propagator_upstream_token_renewal_failing{upstream="late"}', values: 1+0x20 }
      - { series: 'propagator_upstream_token_expiry_timestamp_seconds{upstream="foreign"}', values: 86400+0x20 }
      - { series: 'propagator_upstream_token_expiry_timestamp_seconds{upstream="expired"}', values: 60+0x20 }
      - { series: 'propagator_upstream_token_renewal_failing{upstream="expired"}', values: 0+0x20 }
    promql_expr_test:
      - expr: *ofUpstreams
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="PropagatorUpstreamTokenNotRenewed", upstream="failing"}', value: 1 }
          - { labels: '{alertname="PropagatorUpstreamTokenNotRenewed", upstream="late"}', value: 1 }
          - { labels: '{alertname="PropagatorUpstreamTokenExpiring", upstream="late"}', value: 1 }
          - { labels: '{alertname="PropagatorUpstreamTokenExpiring", upstream="foreign"}', value: 1 }
          - { labels: '{alertname="PropagatorUpstreamTokenExpiring", upstream="expired"}', value: 1 }
