# Limits the webhook, the watches and the rights to these namespaces, which must exist. Empty means all.
# List those that hold locks too, such as kube-system.
namespaces: []

# The namespaces where the controller may read and write ConfigMap locks. RBAC cannot tell a lock from any
# other ConfigMap, so there it may read and change them all.
configMapLocks: []

# The same for Endpoints locks. There the controller may read and change all Endpoints.
endpointsLocks: []

# Enrols pods without a label: see docs/fleet.md. A pod's own label wins, and then the first target that selects it.
# A change takes effect without a restart.
targets: []
#  - name: operators # optional, for messages
#    namespace: team-* # a name or a pattern; or else namespaceSelector: { matchLabels: { tier: platform } }
#    selector: { matchLabels: { app.kubernetes.io/component: operator } } # optional for after-exit and observe
#    election: enabled # or pre-stop, after-exit or observe; the first two add the hook to pods that are created from now on
#    wait: 90s # optional, and the default of enabled; it adds the hook too
#    actsOutsideApi: false # optional; lets pre-stop hand over before exit despite host access or other credentials
#  - namespace: kube-system # no pattern or selector reaches this one
#    selector: { matchLabels: { component: kube-controller-manager } }
#    election: after-exit
#    static: true # selects static pods, and only those; needs locks and a certificate
#    locks: kube-controller-manager # [configmap:|endpoints:][namespace/]name[@container], comma-separated, * allowed in the name
#    container: kube-controller-manager # the only one that acts as leader, never an elector sidecar
#    onCrash: release # or keep
#    clear: blank # or remove

# When one of `leases` is freed or deleted, an annotation on these objects is changed, so that a controller
# that waits for the Lease without watching it looks again. Each rule grants list and patch on its resource.
wake: []
#  - leases: medik8s-leases/node-* # namespace/name, comma-separated, * allowed in the name
#    apiVersion: nodemaintenance.medik8s.io/v1beta1
#    resource: nodemaintenances
#    namespace: operators # optional; without it the right is cluster-wide
#    selector: { matchLabels: { team: infra } } # optional

preStop:
  # With false there is no mutating webhook and no fence, no pod is changed, and enabled and pre-stop act as after-exit.
  enabled: true

fence:
  # With false there is no fence, so no policy on other people's writes and no right to impersonate. pre-stop pods are
  # then handed over after exit. The other modes are as fast, but nothing stops a write that a lost node resends.
  enabled: true

# Lets the controller delete a pod that never started because of the hook, or a leader on a lost node, so that its owner
# makes another. With false it has no right to delete pods.
replacePods: true

# Where both images are, such as registry.example.com/platform: lease-handoff:<version> with the controller, and
# lease-handoff:<version>-shim with the shim alone. Every node that runs a hooked pod must be able to pull from it.
registry: ''

# The controller's image. It holds the shim too. If you name another here, or forbid pulls, hooked pods get that
# one unless shim.image is set: nothing says that there is a small image beside it.
image:
  # Empty means `registry`.
  registry: ''
  repository: lease-handoff
  # Empty means the chart's appVersion.
  tag: ''
  # Such as sha256:0123... Give that of the multi-arch index, not of one platform.
  digest: ''
  # Always would make the start of every pre-stop pod depend on the registry.
  pullPolicy: IfNotPresent

# For the controller's own pods, each as { name: ... }.
imagePullSecrets: []

# The program that is added to hooked pods.
shim:
  # init-container copies it into an emptyDir, for which kubectl drain needs a flag. image-volume mounts its image,
  # with neither of the two. auto does so where the API server and every Linux node have Kubernetes 1.35, and
  # containerd 2.1 or CRI-O. A pod in which the hook runs the app's own preStop always gets the init container.
  delivery: auto
  # A whole image reference. For the default, see `registry` and `image`.
  image: ''
  # Empty means image.pullPolicy.
  pullPolicy: ''
  # Names of pull secrets to add to those pods. Each must exist in the pod's own namespace.
  pullSecrets: []

# Unused if preStop.enabled is false and no target is static.
tls:
  # Has cert-manager make a long-lived CA, issue the serving certificate from it, and inject the CA.
  certManager: true
  # Holds tls.crt and tls.key for lease-handoff.<namespace>.svc, and optionally ca.crt.
  # Without cert-manager, you create it: see `lease-handoff certs`.
  secretName: lease-handoff-tls
  # Without cert-manager, the CA in PEM: --set-file tls.caBundle=ca.crt. During a CA rotation, both CAs.
  caBundle: ''

webhook:
  # How long a labelled pod's creation waits for an answer. After that it is admitted without the hook.
  # More than 15 counts as 15, above which Gardener holds a cluster's maintenance back.
  timeoutSeconds: 3
  # With false no webhook is called for kube-system, as GKE and Gardener ask. A pod that runs there, or whose Lease
  # is there, is handed over after exit, with no wait.
  kubeSystem: true

# All are active.
replicas: 2

# For control planes that cannot reach pod addresses, such as EKS with a custom CNI. It needs one node per
# replica, another `port`, and a namespace that Pod Security does not restrict.
hostNetwork: false
# HTTPS, for admission. A private GKE control plane reaches only 443 and 10250 by default.
# On EKS Fargate the kubelet has 10250, so choose another, such as 10260.
port: 10250
# Plain HTTP: /healthz, /readyz and /metrics.
healthPort: 8080

# trace, debug, info, warn, error or fatal.
logLevel: info

# Memory grows with the number of Leases and enrolled pods. Node's heap follows the memory limit.
resources:
  requests:
    cpu: 50m
    memory: 160Mi
  limits:
    # Far above the request, because a throttled controller misses the hook's deadline of 1.5 s.
    cpu: '1'
    memory: 256Mi

# Both meet restricted Pod Security. There is no runAsUser, so that OpenShift can assign one.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Handoffs matter most while nodes are drained or full, so consider system-cluster-critical.
# It is not the default because some clusters allow it only in namespaces that have a quota for it.
priorityClassName: ''
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# Preferences, not rules, so that a one-node cluster can install and upgrade.
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector: { matchLabels: { app.kubernetes.io/name: lease-handoff } }
    matchLabelKeys: [pod-template-hash]
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector: { matchLabels: { app.kubernetes.io/name: lease-handoff } }
    matchLabelKeys: [pod-template-hash]

podDisruptionBudget:
  # Lets a drain take one replica at a time. Turn it off to drain the only node of a cluster.
  enabled: true

flowSchema:
  # Gives the controller's requests a priority level of their own, so that handovers go on while the API server is busy.
  enabled: false

# Added to the controller's pods.
podLabels: {}
podAnnotations: {}

metrics:
  # These two need the Prometheus Operator's CRDs. `labels` are for its selectors.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  prometheusRule:
    enabled: false
    labels: {}
    # Where your on-call can read docs/runbooks.md. Each alert links to its section there.
    runbookUrl: docs/runbooks.md
  # A ConfigMap for Grafana's dashboard sidecar, which finds it by `labels`.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: '1'
