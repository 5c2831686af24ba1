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

      # A halt is critical unless the syncer knows that it came in the canary. The next rule takes the other failures.
      - alert: PropagatorRolloutFailed
        expr: |
          max by (kind, cr_namespace, cr_name, phase) (propagator_rollout_phase{phase="Halted"}) == 1
          unless on (kind, cr_namespace, cr_name) propagator_halted_in_canary
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The rollout of {{ $labels.kind }} {{ $labels.cr_namespace }}/{{ $labels.cr_name }} is Halted, and may be past its canary."
          description: Namespaces beyond the canary may have the failed revision. status.rollout.failedWorkload names the workload that failed.

      - alert: PropagatorRolloutFailed
        expr: |
          max by (kind, cr_namespace, cr_name, phase) (propagator_rollout_phase{phase="RolledBack"}) == 1
          or (
            max by (kind, cr_namespace, cr_name, phase) (propagator_rollout_phase{phase="Halted"}) == 1
            and on (kind, cr_namespace, cr_name) propagator_halted_in_canary
          )
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The rollout of {{ $labels.kind }} {{ $labels.cr_namespace }}/{{ $labels.cr_name }} is {{ $labels.phase }}."
          description: status.rollout.failedWorkload names the workload that failed. Fix the source to start afresh.

      # A halt and a rollback stall a CR too, and have the alert above.
      - alert: PropagatorStalled
        expr: |
          max by (kind, cr_namespace, cr_name) (propagator_stalled)
          unless on (kind, cr_namespace, cr_name) propagator_rollout_phase{phase=~"Halted|RolledBack"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.cr_namespace }}/{{ $labels.cr_name }} cannot go on without a person."
          description: Its Stalled condition says why, and what to do.

      # A pause is intended. A failed rollout, a stall and an unreachable upstream have their own alerts.
      - alert: PropagatorNotReady
        expr: |
          max by (kind, cr_namespace, cr_name) (propagator_ready) == 0
          unless on (kind, cr_namespace, cr_name) propagator_rollout_phase{phase=~"Paused|Halted|RolledBack"} == 1
          unless on (kind, cr_namespace, cr_name) propagator_stalled
          unless on (kind, cr_namespace, cr_name) propagator_degraded{reason="UpstreamUnreachable"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.cr_namespace }}/{{ $labels.cr_name }} is not ready."
          description: Its Ready condition and status.outOfSync give the reason.

      # What the three alerts above and those for upstreams leave: a failure in a CR that is Ready, or whose rollout is paused.
      - alert: PropagatorDegraded
        expr: |
          max by (kind, cr_namespace, cr_name) (propagator_degraded{reason!~"UpstreamUnreachable|RevokedUpstream"})
          unless on (kind, cr_namespace, cr_name) propagator_stalled
          unless on (kind, cr_namespace, cr_name) propagator_rollout_phase{phase=~"Halted|RolledBack"} == 1
          unless on (kind, cr_namespace, cr_name) (
            propagator_ready == 0 unless on (kind, cr_namespace, cr_name) propagator_rollout_phase{phase="Paused"} == 1
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.cr_namespace }}/{{ $labels.cr_name }} is degraded."
          description: Its Degraded condition says what has failed.

      # The next four look back five minutes. A change of leader leaves a gap, which would start their long wait again.
      - alert: PropagatorHeldTooLong
        expr: max by (kind, cr_namespace, cr_name) (max_over_time(propagator_held_copies[5m]))
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.cr_namespace }}/{{ $labels.cr_name }} has had a held copy for a day."
          description: A held copy gets no updates. status.outOfSync names it; lift the hold when it has served its purpose.

      - alert: PropagatorSuspendedTooLong
        expr: max by (kind, cr_namespace, cr_name) (max_over_time(propagator_suspended[5m]))
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.cr_namespace }}/{{ $labels.cr_name }} has been suspended for a day."
          description: Its copies get no updates or repairs. Run "propagator rollout resume".

      # A pin of a revision that is lost or revoked stalls the CR.
      - alert: PropagatorPinnedTooLong
        expr: |
          max by (kind, cr_namespace, cr_name) (max_over_time(propagator_pinned[5m]))
          unless on (kind, cr_namespace, cr_name) propagator_stalled
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.cr_namespace }}/{{ $labels.cr_name }} has been pinned for a day."
          description: It ignores its source. Fix the source, and run "propagator rollout unpin".

      # An approval would not move a suspended CR.
      - alert: PropagatorApprovalWaiting
        expr: |
          max by (kind, cr_namespace, cr_name) (max_over_time(propagator_awaiting_approval[5m]))
          unless on (kind, cr_namespace, cr_name) propagator_suspended
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.cr_namespace }}/{{ $labels.cr_name }} has waited four hours for an approval."
          description: status.rollout.awaitedWave names the wave. Approve it with "propagator rollout promote".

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

      # One of the public roots is always about to expire, and nobody can renew it. Those count only once they have expired.
      - alert: PropagatorSharedCertificateExpiring
        expr: |
          min by (kind, cr_namespace, cr_name) (min_over_time(propagator_shared_certificate_expiry_timestamp_seconds[5m])) - time() < 14 * 86400
          or min by (kind, cr_namespace, cr_name) (min_over_time(propagator_public_bundle_expiry_timestamp_seconds[5m])) - time() < 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.cr_namespace }}/{{ $labels.cr_name }} shares a certificate that expires within two weeks, or has expired."
          description: status.certificates says when. Renew it, or take it out of the bundle.

      - alert: PropagatorSharedCertificateUnreadable
        expr: max by (kind, cr_namespace, cr_name) (max_over_time(propagator_shared_certificate_expiry_unknown[5m]))
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.cr_namespace }}/{{ $labels.cr_name }} shares a certificate whose expiry is unknown."
          description: No alert will come before it expires. status.certificates.unknown says why.

      # The range bridges a change of leader, during which no replica reports the metric.
      - alert: PropagatorRestartsHalted
        expr: max by (kind, workload_namespace, workload_name) (max_over_time(propagator_restarts_halted[2m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.workload_namespace }}/{{ $labels.workload_name }} failed after its restart for a changed Secret or ConfigMap."
          description: The other workloads of that object are not restarted for the change. Mend the object, or the workload.

      - alert: PropagatorMemoryQuotaExceeded
        expr: max by (object_namespace) (max_over_time(propagator_memory_quota_exceeded[2m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The syncer ignores some objects in {{ $labels.object_namespace }}, which has too many."
          description: Stubs there may stay empty, and Reloader's restarts there wait. Delete some, or raise the syncer's memory limit.

      # The first series is needed too: a CR gives only one reason for Degraded, and another fault can hide this one.
      - alert: PropagatorUpstreamUnreachable
        expr: |
          max by (upstream) (max_over_time(propagator_upstream_reachable[2m])) == 0
          or max by (kind, cr_namespace, cr_name) (max_over_time(propagator_degraded{reason="UpstreamUnreachable"}[2m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ if $labels.upstream }}The upstream {{ $labels.upstream }} cannot be read.{{ else }}{{ $labels.kind }} {{ $labels.cr_namespace }}/{{ $labels.cr_name }} cannot read its source in an upstream.{{ end }}"
          description: Copies stay as they are, and no change or revocation arrives. The conditions of the CRs give the cause.

      - alert: PropagatorRevokedUpstream
        expr: max by (kind, cr_namespace, cr_name) (propagator_degraded{reason="RevokedUpstream"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.cr_namespace }}/{{ $labels.cr_name }} still serves a value that its upstream has revoked."
          description: Let the replacement through, or run "propagator revoke" in this cluster too.

      - alert: PropagatorUpstreamTokenNotRenewed
        expr: max by (upstream) (max_over_time(propagator_upstream_token_renewal_failing[2m])) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The token for the upstream {{ $labels.upstream }} cannot be renewed.
          description: The syncer's log says why. Once the token has expired, only a new invitation brings the link back.

      # A token may last only hours, so a near expiry is no trouble while renewals work. Even the shortest token, of ten
      # minutes, then always has more than five left.
      - alert: PropagatorUpstreamTokenExpiring
        expr: |
          (
            max by (upstream) (max_over_time(propagator_upstream_token_expiry_timestamp_seconds[2m])) - time() < 7 * 86400
            unless max by (upstream) (max_over_time(propagator_upstream_token_renewal_failing[2m])) == 0
          )
          or max by (upstream) (max_over_time(propagator_upstream_token_expiry_timestamp_seconds[2m])) - time() < 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The token for the upstream {{ $labels.upstream }} is not being renewed, and expires within a week or has expired.
          description: Run "propagator upstream invite" against that cluster again, and apply the Secret that it prints.
