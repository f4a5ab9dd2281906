configMapLocks: [two-halves]
endpointsLocks: [endpoints-lock]

targets:
  - namespace: unlabelled
    selector: { matchExpressions: [{ key: app, operator: In, values: [web] }] }
    election: after-exit
  - namespace: static-pod
    selector: { matchLabels: { app: web } }
    election: after-exit
    static: true
    locks: lock
  - namespace: silent-mirror
    selector: { matchLabels: { app: web } }
    election: after-exit
    static: true
    locks: lock
  - namespace: mirror-pod
    selector: { matchLabels: { app: web } }
    election: after-exit
    static: true
    locks: lock
  - namespace: fleet-*
    selector: { matchLabels: { app: web } }
    election: pre-stop
    wait: 90s
  - namespaceSelector: { matchLabels: { fleet: selected } }
    selector: { matchLabels: { app: web } }
    election: pre-stop
  - namespace: dry-watched
    selector: { matchLabels: { app: dry } }
    election: observe
  - namespace: '*y-*'
    selector: { matchLabels: { app: dry } }
    election: after-exit
    wait: 1m
  - namespace: unselected-*
    election: after-exit

wake:
  - leases: waiting/node-*
    apiVersion: v1
    resource: configmaps
    namespace: waiting
    selector: { matchLabels: { waits: 'true' } }
