# A test that needs these values has its namespace to itself.
configMapLocks:
  - python-configmap-pre-stop
  - python-configmap-after-exit
  - multilock-pre-stop
  - multilock-after-exit
  - manifest-removed
  - mirror-deleted

targets:
  - namespace: manifest-removed
    selector: { matchLabels: { app: kube-controller-manager } }
    election: after-exit
    static: true
    locks: configmap:kube-controller-manager
  - namespace: mirror-deleted
    selector: { matchLabels: { app: kube-controller-manager } }
    election: after-exit
    static: true
    locks: configmap:kube-controller-manager

wake:
  - leases: medik8s-leases/node-*
    apiVersion: nodemaintenance.medik8s.io/v1beta1
    resource: nodemaintenances
    selector: { matchLabels: { wake: 'true' } }
