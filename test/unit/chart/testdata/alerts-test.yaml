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

  - name: a series begins with a stall, and later counts another
    interval: 1m
    input_series:
      - series: 'lease_handoff_handoffs_total{job="lease-handoff",outcome="released",reason="fenced"}'
        values: 0+1x90
      - series: 'lease_handoff_handoffs_total{job="lease-handoff",outcome="stalled",reason="stalled"}'
        values: _x20 1x39 2x30
    alert_rule_test:
      - { alertname: LeaseHandoffStalled, eval_time: 19m }
      - { alertname: LeaseHandoffStalled, eval_time: 40m }
      - { alertname: LeaseHandoffStalled, eval_time: 80m }
      - alertname: LeaseHandoffStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: A lock was freed and no standby took it, so a workload may have no leader.
              runbook_url: docs/runbooks.md#leasehandoffstalled
      - alertname: LeaseHandoffStalled
        eval_time: 61m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: A lock was freed and no standby took it, so a workload may have no leader.
              runbook_url: docs/runbooks.md#leasehandoffstalled

  - name: a series that begins at zero is no stall
    interval: 1m
    input_series:
      - series: 'lease_handoff_handoffs_total{job="lease-handoff",outcome="stalled",reason="stalled"}'
        values: 0x30
    alert_rule_test:
      - { alertname: LeaseHandoffStalled, eval_time: 0m }
      - { alertname: LeaseHandoffStalled, eval_time: 20m }

  - name: late hooks add up over the replicas
    interval: 1m
    input_series:
      - series: 'lease_handoff_handoffs_total{job="lease-handoff",pod="a",reason="mark-late"}'
        values: 0x70 1x9 2x90
      - series: 'lease_handoff_handoffs_total{job="lease-handoff",pod="b",reason="mark-late"}'
        values: _x90 1x80
      - series: 'lease_handoff_handoffs_total{job="lease-handoff",pod="a",reason="not-deleting"}'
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
              summary: 3 pods are labelled pre-stop but have no hook.
              runbook_url: docs/runbooks.md#leasehandoffpodsmissedinjection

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
