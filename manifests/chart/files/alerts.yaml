# A Prometheus rule file, which the chart wraps in a PrometheusRule. It expects the scrape job lease-handoff.
#
# Every replica exports the gauges, so they are reduced with min or max. One replica counts each handoff, so
# counters are summed. They start at 0, but a new replica may count before its first scrape, which increase() does not
# see: hence each `unless ... offset`.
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

      # A pod in a crash loop leads for a moment now and then, which must not end the alert.
      - alert: LeaseHandoffStalled
        expr: |
          max by (workload_namespace, workload_kind, workload) (
            max_over_time(lease_handoff_workload_leaderless_locks{job="lease-handoff"}[3m])
          ) > 0
        labels: { severity: critical }
        annotations:
          summary: Nobody leads {{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}.
          runbook_url: docs/runbooks.md#leasehandoffstalled

      # Only the reasons that point at the install. The others are the product being careful.
      - alert: LeaseHandoffHookFailing
        expr: |
          sum by (reason) (
            lease_handoff_handoffs_total{job="lease-handoff",outcome="not-released",reason=~"mark-late|clock-skew|fence-failed|no-proof"}
              unless lease_handoff_handoffs_total offset 1h
            or increase(lease_handoff_handoffs_total{job="lease-handoff",outcome="not-released",reason=~"mark-late|clock-skew|fence-failed|no-proof"}[1h])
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
          summary: '{{ $value }} pods are labelled enabled or pre-stop but have no hook.'
          runbook_url: docs/runbooks.md#leasehandoffpodsmissedinjection

      - alert: LeaseHandoffPodsStuckOnShim
        expr: max(lease_handoff_pods_stuck_on_shim{job="lease-handoff"}) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} pods cannot start, because the shim's image cannot be pulled."
          runbook_url: docs/runbooks.md#leasehandoffpodsstuckonshim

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

      # The route hand-over holds a successor's write on purpose, for as long as the old leader drains.
      - alert: LeaseHandoffAdmissionSlow
        expr: |
          histogram_quantile(0.99,
            sum by (le, route) (rate(lease_handoff_admission_duration_seconds_bucket{job="lease-handoff",route!="hand-over"}[10m]))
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

      - alert: LeaseHandoffGateMissing
        expr: min(lease_handoff_gate_in_place{job="lease-handoff"}) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The gate is missing, so no leader waits for its successor.
          runbook_url: docs/runbooks.md#leasehandoffgatemissing

      # Only the reasons that point to a fault. Scaling a workload down during a wait also withdraws its offer.
      - alert: LeaseHandoffOffersWithdrawn
        expr: |
          sum by (reason) (
            lease_handoff_handoffs_total{job="lease-handoff",outcome="withdrawn",reason=~"wait-over|retake-overdue|offer-ended"}
              unless lease_handoff_handoffs_total offset 1h
            or increase(lease_handoff_handoffs_total{job="lease-handoff",outcome="withdrawn",reason=~"wait-over|retake-overdue|offer-ended"}[1h])
          ) > 2.5
        labels: { severity: warning }
        annotations:
          summary: Three or more offers in an hour ended with no successor ({{ $labels.reason }}).
          runbook_url: docs/runbooks.md#leasehandoffofferswithdrawn

      # After a release the gap is the standby's own poll, so only offers count. Prometheus 3 spells the bound 2.0.
      - alert: LeaseHandoffGapLong
        expr: |
          sum by (mode) (
            lease_handoff_gap_seconds_count{job="lease-handoff",via="offer"}
              unless lease_handoff_gap_seconds_count offset 1h
            or increase(lease_handoff_gap_seconds_count{job="lease-handoff",via="offer"}[1h])
          ) - sum by (mode) (
            lease_handoff_gap_seconds_bucket{job="lease-handoff",via="offer",le=~"2(.0)?"}
              unless lease_handoff_gap_seconds_bucket offset 1h
            or increase(lease_handoff_gap_seconds_bucket{job="lease-handoff",via="offer",le=~"2(.0)?"}[1h])
          ) > 2.5
        labels: { severity: info }
        annotations:
          summary: Three or more handovers by offer in an hour left nobody at work for over 2 s ({{ $labels.mode }}).
          runbook_url: docs/runbooks.md#leasehandoffgaplong

      - alert: LeaseHandoffStampMissing
        expr: min(lease_handoff_watched_leases{job="lease-handoff",stamp="missing"}) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} watched Leases have no stamp, so they are released only after exit, if at all.'
          runbook_url: docs/runbooks.md#leasehandoffstampmissing

      # 131072 is the size beyond which the Fence takes no entry.
      - alert: LeaseHandoffFenceNearlyFull
        expr: max(lease_handoff_fence_bytes{job="lease-handoff"}) / 131072 > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The Fence is over 80% full, and a pod that finds no room is released only after exit.
          runbook_url: docs/runbooks.md#leasehandofffencenearlyfull

      - alert: LeaseHandoffFenceEntriesStuck
        expr: max(lease_handoff_fence_stuck_entries{job="lease-handoff"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} entries of the Fence cannot be lifted, because the controller cannot look for their pods.'
          runbook_url: docs/runbooks.md#leasehandofffenceentriesstuck

      - alert: LeaseHandoffNamespaceUnreadable
        expr: min by (listed_namespace) (lease_handoff_namespace_readable{job="lease-handoff"}) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The controller may not watch the namespace {{ $labels.listed_namespace }}, so locks there are left to expire.
          runbook_url: docs/runbooks.md#leasehandoffnamespaceunreadable

      - alert: LeaseHandoffReviewsShed
        expr: |
          sum by (route) (
            lease_handoff_admission_duration_seconds_count{job="lease-handoff",result="overloaded"}
              unless lease_handoff_admission_duration_seconds_count offset 15m
            or increase(lease_handoff_admission_duration_seconds_count{job="lease-handoff",result="overloaded"}[15m])
          ) > 0
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.route }} webhook was overloaded, and passed over requests without reading them.
          runbook_url: docs/runbooks.md#leasehandoffreviewsshed
