# A Prometheus rule file, which the chart wraps in a PrometheusRule. It expects the scrape job lease-handoff.
#
# Every replica exports the gauges, so they are reduced with min or max. One replica counts each handoff, so
# counters are summed. A series can begin at 1, which increase() does not see: hence each `unless ... offset`.
groups:
  - name: lease-handoff
    rules:
      - alert: LeaseHandoffDown
        expr: absent(up{job="lease-handoff"} == 1)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No replica of lease-handoff is up, so locks are left to expire.
          runbook_url: docs/runbooks.md#leasehandoffdown

      - alert: LeaseHandoffFenceMissing
        expr: min(lease_handoff_fence_in_place{job="lease-handoff"}) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The fence is incomplete, so pre-stop pods are released only after exit.
          runbook_url: docs/runbooks.md#leasehandofffencemissing

      - alert: LeaseHandoffFenceBackupMissing
        expr: min(lease_handoff_fence_backup_in_place{job="lease-handoff"}) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The fence has no backup, so an API server that restarts may let a released leader write.
          runbook_url: docs/runbooks.md#leasehandofffencebackupmissing

      - alert: LeaseHandoffStalled
        expr: |
          sum(
            lease_handoff_handoffs_total{job="lease-handoff",outcome="stalled"}
              unless lease_handoff_handoffs_total offset 15m
            or increase(lease_handoff_handoffs_total{job="lease-handoff",outcome="stalled"}[15m])
          ) > 0
        labels: { severity: critical }
        annotations:
          summary: A lock was freed and no standby took it, so a workload may have no leader.
          runbook_url: docs/runbooks.md#leasehandoffstalled

      # Only the reasons that point at the install. The others are the product being careful.
      - alert: LeaseHandoffHookFailing
        expr: |
          sum by (reason) (
            lease_handoff_handoffs_total{job="lease-handoff",reason=~"mark-late|clock-skew|fence-failed|no-proof"}
              unless lease_handoff_handoffs_total offset 1h
            or increase(lease_handoff_handoffs_total{job="lease-handoff",reason=~"mark-late|clock-skew|fence-failed|no-proof"}[1h])
          ) > 2.5
        labels: { severity: warning }
        annotations:
          summary: Three or more handoffs in an hour fell back to a release after exit ({{ $labels.reason }}).
          runbook_url: docs/runbooks.md#leasehandoffhookfailing

      - alert: LeaseHandoffPodsMissedInjection
        expr: max(lease_handoff_pods_missed_injection{job="lease-handoff"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} pods are labelled pre-stop but have no hook.'
          runbook_url: docs/runbooks.md#leasehandoffpodsmissedinjection

      - alert: LeaseHandoffPodStaysFenced
        expr: max(lease_handoff_fenced_pods{job="lease-handoff"}) > 0
        for: 2h
        labels: { severity: info }
        annotations:
          summary: The fence has not been empty for two hours, so a pod may be stuck terminating.
          runbook_url: docs/runbooks.md#leasehandoffpodstaysfenced

      - alert: LeaseHandoffWatchStale
        expr: max by (resource) (lease_handoff_watch_staleness_seconds{job="lease-handoff"}) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A replica's view of {{ $labels.resource }} is more than five minutes old.
          runbook_url: docs/runbooks.md#leasehandoffwatchstale

      - alert: LeaseHandoffAdmissionSlow
        expr: |
          histogram_quantile(0.99,
            sum by (le, route) (rate(lease_handoff_admission_duration_seconds_bucket{job="lease-handoff"}[10m]))
          ) > 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: One call in a hundred to the {{ $labels.route }} webhook takes more than a second.
          runbook_url: docs/runbooks.md#leasehandoffadmissionslow

      - alert: LeaseHandoffCertificateExpiring
        expr: |
          min by (certificate) (lease_handoff_certificate_expiry_timestamp_seconds{job="lease-handoff"})
            - time() < 21 * 86400
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The webhook's {{ $labels.certificate }} certificate has less than 21 days left.
          runbook_url: docs/runbooks.md#leasehandoffcertificateexpiring

      - alert: LeaseHandoffCertificateUnusable
        expr: sum(rate(lease_handoff_certificate_reload_failures_total{job="lease-handoff"}[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The webhook's Secret holds no usable certificate, so a replica that restarts will not come back.
          runbook_url: docs/runbooks.md#leasehandoffcertificateunusable
