# For `promtool test rules`. An expectation without exp_alerts means that the alert is quiet.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one replica fails, then the other disappears
    interval: 1m
    input_series:
      - series: 'up{job="lease-handoff",pod="a"}'
        values: 0x40
      - series: 'up{job="lease-handoff",pod="b"}'
        values: 1x10 stale
    alert_rule_test:
      - { alertname: LeaseHandoffDown, eval_time: 10m }
      - { alertname: LeaseHandoffDown, eval_time: 14m }
      - alertname: LeaseHandoffDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: No replica of lease-handoff is up, so locks are left to expire.
              runbook_url: docs/runbooks.md#leasehandoffdown

  - name: the fence is briefly missing, then for good
    interval: 1m
    input_series:
      - series: 'lease_handoff_fence_in_place{job="lease-handoff",pod="a"}'
        values: 1x30
      - series: 'lease_handoff_fence_in_place{job="lease-handoff",pod="b"}'
        values: 0x2 1x7 0x20
    alert_rule_test:
      - { alertname: LeaseHandoffFenceMissing, eval_time: 2m }
      - { alertname: LeaseHandoffFenceMissing, eval_time: 10m }
      - alertname: LeaseHandoffFenceMissing
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The fence is incomplete, so pre-stop pods are released only after exit.
              runbook_url: docs/runbooks.md#leasehandofffencemissing

  - name: the fence's backup is briefly missing, then for good
    interval: 1m
    input_series:
      - series: 'lease_handoff_fence_backup_in_place{job="lease-handoff",pod="a"}'
        values: 0x2 1x7 0x20
    alert_rule_test:
      - { alertname: LeaseHandoffFenceBackupMissing, eval_time: 2m }
      - { alertname: LeaseHandoffFenceBackupMissing, eval_time: 10m }
      - alertname: LeaseHandoffFenceBackupMissing
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The fence has no backup, so an API server that restarts may let a released leader write.
              runbook_url: docs/runbooks.md#leasehandofffencebackupmissing

  - name: nobody leads for an hour, but for a moment in a crash loop, and both replicas say so
    interval: 1m
    input_series:
      - series: 'lease_handoff_workload_leaderless_locks{job="lease-handoff",pod="a",workload="(other)"}'
        values: 0x90
      - series: 'lease_handoff_workload_leaderless_locks{job="lease-handoff",pod="a",workload_namespace="ns",workload_kind="Deployment",workload="web"}'
        values: _x20 1x9 stale _ 1x48 stale
      - series: 'lease_handoff_workload_leaderless_locks{job="lease-handoff",pod="b",workload_namespace="ns",workload_kind="Deployment",workload="web"}'
        values: _x20 1x9 stale _ 1x48 stale
    alert_rule_test:
      - { alertname: LeaseHandoffStalled, eval_time: 19m }
      - { alertname: LeaseHandoffStalled, eval_time: 84m }
      - alertname: LeaseHandoffStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, workload_namespace: ns, workload_kind: Deployment, workload: web }
            exp_annotations:
              summary: Nobody leads Deployment ns/web.
              runbook_url: docs/runbooks.md#leasehandoffstalled
      - alertname: LeaseHandoffStalled
        eval_time: 31m
        exp_alerts:
          - exp_labels: { severity: critical, workload_namespace: ns, workload_kind: Deployment, workload: web }
            exp_annotations:
              summary: Nobody leads Deployment ns/web.
              runbook_url: docs/runbooks.md#leasehandoffstalled
      - alertname: LeaseHandoffStalled
        eval_time: 80m
        exp_alerts:
          - exp_labels: { severity: critical, workload_namespace: ns, workload_kind: Deployment, workload: web }
            exp_annotations:
              summary: Nobody leads Deployment ns/web.
              runbook_url: docs/runbooks.md#leasehandoffstalled

  - name: late hooks add up over the replicas
    interval: 1m
    input_series:
      - series: 'lease_handoff_handoffs_total{job="lease-handoff",pod="a",outcome="not-released",reason="mark-late"}'
        values: 0x70 1x9 2x90
      - series: 'lease_handoff_handoffs_total{job="lease-handoff",pod="b",outcome="not-released",reason="mark-late"}'
        values: _x90 1x80
      - series: 'lease_handoff_handoffs_total{job="lease-handoff",pod="a",outcome="not-released",reason="not-deleting"}'
        values: 0+1x170
    alert_rule_test:
      - { alertname: LeaseHandoffHookFailing, eval_time: 85m }
      - { alertname: LeaseHandoffHookFailing, eval_time: 160m }
      - alertname: LeaseHandoffHookFailing
        eval_time: 91m
        exp_alerts:
          - exp_labels: { severity: warning, reason: mark-late }
            exp_annotations:
              summary: Three or more handoffs in an hour fell back to a release after exit (mark-late).
              runbook_url: docs/runbooks.md#leasehandoffhookfailing

  - name: both replicas see the same three pods
    interval: 1m
    input_series:
      - series: 'lease_handoff_pods_missed_injection{job="lease-handoff",pod="a"}'
        values: 0x4 3x30
      - series: 'lease_handoff_pods_missed_injection{job="lease-handoff",pod="b"}'
        values: 0x4 3x30
    alert_rule_test:
      - { alertname: LeaseHandoffPodsMissedInjection, eval_time: 15m }
      - alertname: LeaseHandoffPodsMissedInjection
        eval_time: 21m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: 3 pods are labelled enabled or pre-stop but have no hook.
              runbook_url: docs/runbooks.md#leasehandoffpodsmissedinjection

  - name: a pull fails for a minute, and later for good
    interval: 1m
    input_series:
      - series: 'lease_handoff_pods_stuck_on_shim{job="lease-handoff",pod="a"}'
        values: 0 1 1 0 0 2x10
      - series: 'lease_handoff_pods_stuck_on_shim{job="lease-handoff",pod="b"}'
        values: 0 1 1 0 0 2x10
    alert_rule_test:
      - { alertname: LeaseHandoffPodsStuckOnShim, eval_time: 2m }
      - alertname: LeaseHandoffPodsStuckOnShim
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: 2 pods cannot start, because the shim's image cannot be pulled.
              runbook_url: docs/runbooks.md#leasehandoffpodsstuckonshim

  - name: the fence empties once, then never
    interval: 1m
    input_series:
      - series: 'lease_handoff_fenced_pods{job="lease-handoff"}'
        values: 1x100 0 1x130
    alert_rule_test:
      - { alertname: LeaseHandoffPodStaysFenced, eval_time: 130m }
      - alertname: LeaseHandoffPodStaysFenced
        eval_time: 225m
        exp_alerts:
          - exp_labels: { severity: info }
            exp_annotations:
              summary: The fence has not been empty for two hours, so a pod may be stuck terminating.
              runbook_url: docs/runbooks.md#leasehandoffpodstaysfenced

  - name: one watch of one replica stops
    interval: 1m
    input_series:
      - series: 'lease_handoff_watch_staleness_seconds{job="lease-handoff",pod="a",resource="pods"}'
        values: 0+60x20
      - series: 'lease_handoff_watch_staleness_seconds{job="lease-handoff",pod="b",resource="pods"}'
        values: 5x20
      - series: 'lease_handoff_watch_staleness_seconds{job="lease-handoff",pod="a",resource="leases"}'
        values: 90x20
    alert_rule_test:
      - { alertname: LeaseHandoffWatchStale, eval_time: 8m }
      - alertname: LeaseHandoffWatchStale
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, resource: pods }
            exp_annotations:
              summary: A replica's view of pods is more than five minutes old.
              runbook_url: docs/runbooks.md#leasehandoffwatchstale

  - name: a tenth of the calls turn slow
    interval: 1m
    input_series:
      - series: 'lease_handoff_admission_duration_seconds_bucket{job="lease-handoff",route="mutate",le="1"}'
        values: 0+100x30 3090+90x30
      - series: 'lease_handoff_admission_duration_seconds_bucket{job="lease-handoff",route="mutate",le="2.5"}'
        values: 0+100x61
      - series: 'lease_handoff_admission_duration_seconds_bucket{job="lease-handoff",route="mutate",le="+Inf"}'
        values: 0+100x61
    alert_rule_test:
      - { alertname: LeaseHandoffAdmissionSlow, eval_time: 30m }
      - { alertname: LeaseHandoffAdmissionSlow, eval_time: 40m }
      - alertname: LeaseHandoffAdmissionSlow
        eval_time: 55m
        exp_alerts:
          - exp_labels: { severity: warning, route: mutate }
            exp_annotations:
              summary: One call in a hundred to the mutate webhook takes more than a second.
              runbook_url: docs/runbooks.md#leasehandoffadmissionslow

  - name: the CA has 21 days and 10 minutes left, the leaf a year
    interval: 1m
    input_series:
      - series: 'lease_handoff_certificate_expiry_timestamp_seconds{job="lease-handoff",certificate="ca"}'
        values: 1815000x40
      - series: 'lease_handoff_certificate_expiry_timestamp_seconds{job="lease-handoff",certificate="leaf"}'
        values: 31536000x40
    alert_rule_test:
      - { alertname: LeaseHandoffCertificateExpiring, eval_time: 20m }
      - alertname: LeaseHandoffCertificateExpiring
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, certificate: ca }
            exp_annotations:
              summary: The webhook's ca certificate has less than 21 days left.
              runbook_url: docs/runbooks.md#leasehandoffcertificateexpiring

  - name: one reload fails, and later every one
    interval: 1m
    input_series:
      - series: 'lease_handoff_certificate_reload_failures_total{job="lease-handoff"}'
        values: 0 1x29 13+12x30
    alert_rule_test:
      - { alertname: LeaseHandoffCertificateUnusable, eval_time: 3m }
      - { alertname: LeaseHandoffCertificateUnusable, eval_time: 25m }
      - alertname: LeaseHandoffCertificateUnusable
        eval_time: 50m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The webhook's Secret holds no usable certificate, so a replica that restarts will not come back.
              runbook_url: docs/runbooks.md#leasehandoffcertificateunusable

  - name: the gate is briefly missing, then for good
    interval: 1m
    input_series:
      - series: 'lease_handoff_gate_in_place{job="lease-handoff",pod="a"}'
        values: 1x30
      - series: 'lease_handoff_gate_in_place{job="lease-handoff",pod="b"}'
        values: 0x2 1x7 0x20
    alert_rule_test:
      - { alertname: LeaseHandoffGateMissing, eval_time: 2m }
      - { alertname: LeaseHandoffGateMissing, eval_time: 10m }
      - alertname: LeaseHandoffGateMissing
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The gate is missing, so no leader waits for its successor.
              runbook_url: docs/runbooks.md#leasehandoffgatemissing

  - name: withdrawals add up over the replicas, and other outcomes of a wait do not count
    interval: 1m
    input_series:
      - series: 'lease_handoff_handoffs_total{job="lease-handoff",pod="a",outcome="withdrawn",reason="wait-over"}'
        values: 0x70 1x9 2x90
      - series: 'lease_handoff_handoffs_total{job="lease-handoff",pod="b",outcome="withdrawn",reason="wait-over"}'
        values: _x90 1x80
      - series: 'lease_handoff_handoffs_total{job="lease-handoff",outcome="withdrawn",reason="no-successor"}'
        values: 0+1x170
      - series: 'lease_handoff_handoffs_total{job="lease-handoff",outcome="not-waiting",reason="wait-over"}'
        values: 0+1x170
    alert_rule_test:
      - { alertname: LeaseHandoffOffersWithdrawn, eval_time: 85m }
      - { alertname: LeaseHandoffOffersWithdrawn, eval_time: 160m }
      - alertname: LeaseHandoffOffersWithdrawn
        eval_time: 91m
        exp_alerts:
          - exp_labels: { severity: warning, reason: wait-over }
            exp_annotations:
              summary: Three or more offers in an hour ended with no successor (wait-over).
              runbook_url: docs/runbooks.md#leasehandoffofferswithdrawn

  - name: gaps after an offer turn long, beside quick ones and long ones after a release
    interval: 1m
    input_series:
      - series: 'lease_handoff_gap_seconds_count{job="lease-handoff",mode="pre-stop",via="offer"}'
        values: _x10 1+1x79 82+2x20
      - series: 'lease_handoff_gap_seconds_bucket{job="lease-handoff",mode="pre-stop",via="offer",le="2.0"}'
        values: _x10 1+1x100
      - series: 'lease_handoff_gap_seconds_count{job="lease-handoff",mode="pre-stop",via="release"}'
        values: 0+1x110
      - series: 'lease_handoff_gap_seconds_bucket{job="lease-handoff",mode="pre-stop",via="release",le="2.0"}'
        values: 0x110
    alert_rule_test:
      - { alertname: LeaseHandoffGapLong, eval_time: 30m }
      - { alertname: LeaseHandoffGapLong, eval_time: 90m }
      - alertname: LeaseHandoffGapLong
        eval_time: 95m
        exp_alerts:
          - exp_labels: { severity: info, mode: pre-stop }
            exp_annotations:
              summary: Three or more handovers by offer in an hour left nobody at work for over 2 s (pre-stop).
              runbook_url: docs/runbooks.md#leasehandoffgaplong

  - name: a stamp is missing until the next renewal, then two stay missing
    interval: 1m
    input_series:
      - series: 'lease_handoff_watched_leases{job="lease-handoff",stamp="missing"}'
        values: 1x2 0x7 2x40
      - series: 'lease_handoff_watched_leases{job="lease-handoff",stamp="current"}'
        values: 5x50
      - series: 'lease_handoff_watched_leases{job="lease-handoff",stamp="not-a-pod"}'
        values: 1x50
    alert_rule_test:
      - { alertname: LeaseHandoffStampMissing, eval_time: 2m }
      - { alertname: LeaseHandoffStampMissing, eval_time: 35m }
      - alertname: LeaseHandoffStampMissing
        eval_time: 42m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: 2 watched Leases have no stamp, so they are released only after exit, if at all.
              runbook_url: docs/runbooks.md#leasehandoffstampmissing

  - name: the Fence fills for a moment, and later stays full
    interval: 1m
    input_series:
      - series: 'lease_handoff_fence_bytes{job="lease-handoff"}'
        values: 120000x2 104000x17 105000x20
    alert_rule_test:
      - { alertname: LeaseHandoffFenceNearlyFull, eval_time: 2m }
      - { alertname: LeaseHandoffFenceNearlyFull, eval_time: 15m }
      - alertname: LeaseHandoffFenceNearlyFull
        eval_time: 27m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The Fence is over 80% full, and a pod that finds no room is released only after exit.
              runbook_url: docs/runbooks.md#leasehandofffencenearlyfull

  - name: both replicas cannot lift the same two entries
    interval: 1m
    input_series:
      - series: 'lease_handoff_fence_stuck_entries{job="lease-handoff",pod="a"}'
        values: 0x4 2x30
      - series: 'lease_handoff_fence_stuck_entries{job="lease-handoff",pod="b"}'
        values: 0x4 2x30
    alert_rule_test:
      - { alertname: LeaseHandoffFenceEntriesStuck, eval_time: 15m }
      - alertname: LeaseHandoffFenceEntriesStuck
        eval_time: 21m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: 2 entries of the Fence cannot be lifted, because the controller cannot look for their pods.
              runbook_url: docs/runbooks.md#leasehandofffenceentriesstuck

  - name: one of two listed namespaces is refused
    interval: 1m
    input_series:
      - series: 'lease_handoff_namespace_readable{job="lease-handoff",listed_namespace="shop"}'
        values: 1x4 0x30
      - series: 'lease_handoff_namespace_readable{job="lease-handoff",listed_namespace="web"}'
        values: 1x35
    alert_rule_test:
      - { alertname: LeaseHandoffNamespaceUnreadable, eval_time: 15m }
      - alertname: LeaseHandoffNamespaceUnreadable
        eval_time: 21m
        exp_alerts:
          - exp_labels: { severity: warning, listed_namespace: shop }
            exp_annotations:
              summary: The controller may not watch the namespace shop, so locks there are left to expire.
              runbook_url: docs/runbooks.md#leasehandoffnamespaceunreadable

  - name: a series begins with a shed review
    interval: 1m
    input_series:
      - series: 'lease_handoff_admission_duration_seconds_count{job="lease-handoff",route="mutate",result="injected"}'
        values: 0+100x50
      - series: 'lease_handoff_admission_duration_seconds_count{job="lease-handoff",route="mutate",result="overloaded"}'
        values: _x20 1x30
    alert_rule_test:
      - { alertname: LeaseHandoffReviewsShed, eval_time: 19m }
      - { alertname: LeaseHandoffReviewsShed, eval_time: 40m }
      - alertname: LeaseHandoffReviewsShed
        eval_time: 21m
        exp_alerts:
          - exp_labels: { severity: warning, route: mutate }
            exp_annotations:
              summary: The mutate webhook was overloaded, and passed over requests without reading them.
              runbook_url: docs/runbooks.md#leasehandoffreviewsshed

  - name: waits, however they end, and their held writes set off no alert about releases or admission
    interval: 1m
    input_series:
      - series: 'lease_handoff_handoffs_total{job="lease-handoff",outcome="offered",reason="waiting"}'
        values: 0+1x60
      - series: 'lease_handoff_handoffs_total{job="lease-handoff",outcome="handed-over",reason="successor-asked"}'
        values: 0+1x60
      - series: 'lease_handoff_handoffs_total{job="lease-handoff",outcome="withdrawn",reason="fence-failed"}'
        values: 0+1x60
      - series: 'lease_handoff_handoffs_total{job="lease-handoff",outcome="not-waiting",reason="no-successor"}'
        values: 0+1x60
      - series: 'lease_handoff_admission_duration_seconds_bucket{job="lease-handoff",route="hand-over",le="1"}'
        values: 0x60
      - series: 'lease_handoff_admission_duration_seconds_bucket{job="lease-handoff",route="hand-over",le="25"}'
        values: 0+1x60
      - series: 'lease_handoff_admission_duration_seconds_bucket{job="lease-handoff",route="hand-over",le="+Inf"}'
        values: 0+1x60
    alert_rule_test:
      - { alertname: LeaseHandoffStalled, eval_time: 50m }
      - { alertname: LeaseHandoffHookFailing, eval_time: 50m }
      - { alertname: LeaseHandoffAdmissionSlow, eval_time: 50m }
