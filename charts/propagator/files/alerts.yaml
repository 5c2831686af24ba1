# A plain Prometheus rule file, so it also serves installations without the Prometheus Operator.
groups:
  - name: propagator
    rules:
      - alert: PropagatorNoLeader
        expr: absent(propagator_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No syncer is leading, so copies are not being updated.
          description: Check the pods of the Deployment propagator-syncer, and the Lease of that name.

      - alert: PropagatorWebhookDown
        expr: absent(propagator_certificate_expiry_timestamp_seconds{certificate="serving"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No webhook is serving, so changes to CRs are rejected and copies are unguarded.
          description: Check the pods of the Deployment propagator-webhook.

      # The wait lets an upgrade finish, during which the old pods see the new chart's configurations.
      - alert: PropagatorWebhookNarrowed
        expr: max by (configuration) (propagator_webhook_narrowed) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.configuration }} has been narrowed or removed, so some requests skip Propagator's checks."
          description: The webhook's log says what differs from the chart. Undo that, and stop whatever changed it.

      - alert: PropagatorRolloutFailed
        expr: max by (kind, cr_namespace, cr_name, phase) (propagator_rollout_phase{phase=~"Halted|RolledBack"}) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The rollout of {{ $labels.kind }} {{ $labels.cr_namespace }}/{{ $labels.cr_name }} is {{ $labels.phase }}."
          description: status.rollout.failedWorkload names the workload that failed. Fix the source to start afresh.

      # A pause is intended, and a failed rollout has its own alert.
      - alert: PropagatorNotReady
        expr: |
          max by (kind, cr_namespace, cr_name) (propagator_ready) == 0
          unless on (kind, cr_namespace, cr_name) propagator_rollout_phase{phase=~"Paused|Halted|RolledBack"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.cr_namespace }}/{{ $labels.cr_name }} is not ready."
          description: Its Ready condition and status.outOfSync give the reason.

      - alert: PropagatorWatchStale
        expr: propagator_watch_age_seconds > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has heard nothing about {{ $labels.resource }} from the API server."
          description: It is missing changes. Its log says whether the cause is the network or RBAC.

      - alert: PropagatorCertificateExpiring
        expr: min by (certificate) (propagator_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The webhook's {{ $labels.certificate }} certificate expires within a week.
          description: With the default lifetimes it should have been renewed by now. Check the webhook's log, or the issuer.
