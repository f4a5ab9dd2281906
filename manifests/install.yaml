# Rendered from manifests/chart by `npm run manifests`. Do not edit.
# It needs cert-manager, and names the image twice: in the Deployment, and as the shim's in the ConfigMap.
apiVersion: v1
kind: Namespace
metadata:
  name: lease-handoff
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Source: lease-handoff/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lease-handoff
  namespace: "lease-handoff"
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  maxUnavailable: 1
  # A broken install must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: lease-handoff

---
# Source: lease-handoff/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lease-handoff
  namespace: "lease-handoff"
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
# The Deployment asks for the token itself.
automountServiceAccountToken: false
---
# Source: lease-handoff/templates/rbac.yaml
# No pod runs as this account. The controller impersonates it, with a fenced pod's UID, to see a write refused.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lease-handoff-proof
  namespace: "lease-handoff"
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
automountServiceAccountToken: false
---
# Source: lease-handoff/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: lease-handoff
  namespace: "lease-handoff"
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
data:
  config.yaml: |
    {
      "configMapLocks": [],
      "namespaces": [],
      "preStop": {
        "enabled": true
      },
      "shim": {
        "image": "lease-handoff:0.3.0-shim",
        "pullPolicy": "IfNotPresent",
        "pullSecrets": []
      },
      "targets": [],
      "wake": []
    }

---
# Source: lease-handoff/templates/rbac.yaml
# The object of those writes, which are dry runs. Nothing reads it, and it can hold no data.
apiVersion: v1
kind: ConfigMap
metadata:
  name: lease-handoff-proof
  namespace: "lease-handoff"
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
immutable: true

---
# Source: lease-handoff/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: leaders.lease-handoff.io
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  group: lease-handoff.io
  scope: Cluster
  names:
    kind: Leader
    listKind: LeaderList
    plural: leaders
    singular: leader
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Namespace, type: string, jsonPath: .spec.pod.namespace}
        - {name: Pod, type: string, jsonPath: .spec.pod.name}
        - {name: Lock, type: string, jsonPath: ".spec.locks[0].name", description: The first of its locks.}
        - {name: Mode, type: string, jsonPath: .spec.mode}
        - {name: Phase, type: string, jsonPath: .spec.phase}
        - {name: Release, type: string, jsonPath: .spec.release}
        - {name: Wait, type: string, jsonPath: .spec.wait}
        - {name: Known by, type: string, jsonPath: ".spec.locks[0].knownBy", priority: 1}
        - {name: Wait until, type: string, jsonPath: .spec.waitUntil, priority: 1}
        - {name: Wait reason, type: string, jsonPath: .spec.waitReason, priority: 1}
        - {name: Reason, type: string, jsonPath: .spec.reason, priority: 1}
        - {name: Holder, type: string, jsonPath: ".spec.locks[0].holder", priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: An enrolled pod that holds a lock, named by the pod's UID. The controller writes it, and the pod's hook reads it.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              description: Who leads, and how its locks will be freed.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                pod:
                  description: The pod that leads.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    namespace: {type: string}
                    name: {type: string}
                mode:
                  description: How the pod is enrolled, such as enabled, pre-stop, after-exit or observe.
                  type: string
                phase:
                  description: Where the pod is in its handover, such as leading, stopping, offered, fenced or exiting. A phase that lasts under 5 s may not show.
                  type: string
                release:
                  description: When the locks will be freed, such as before-stop, after-exit or never. The hook acts on before-stop alone.
                  type: string
                reason:
                  description: A reason code that says why a pre-stop pod's locks must wait for its exit.
                  type: string
                wait:
                  description: Whether the pod may stay on for a successor when it is deleted, such as possible, granted or declined.
                  type: string
                waitUntil:
                  description: When a granted wait ends. Until then the pod leads, though its Leases show no holder.
                  type: string
                waitReason:
                  description: A reason code that says why the wait is declined.
                  type: string
                longerGrace:
                  description: The pod's deletion gave a longer grace period than its spec, so the hook does not end its containers. Such a pod has a Leader even without a lock.
                  type: boolean
                stop:
                  description: A successor has asked for a lock, so the hook returns and the app gets SIGTERM.
                  type: boolean
                locks:
                  description: The locks that the pod holds.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      kind: {type: string, description: "Lease, ConfigMap or Endpoints."}
                      namespace: {type: string}
                      name: {type: string}
                      holder: {type: string, description: The exact holder string.}
                      knownBy: {type: string, description: "How the holder is known to be this pod, by stamp or by name."}
                      clear: {type: string, description: "What the release does to the holder, such as blank or remove."}
---
# Source: lease-handoff/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fences.lease-handoff.io
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  group: lease-handoff.io
  scope: Cluster
  names:
    kind: Fence
    listKind: FenceList
    plural: fences
    singular: fence
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: The pods whose writes the API server refuses. Only the one named default counts. Removing the entry of a pod that still runs can give two leaders.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            pods:
              description: The fenced pods, by UID.
              type: object
              additionalProperties:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  namespace: {type: string}
                  name: {type: string}
                  locks:
                    description: Each namespace/name=holder. The only Leases that the pod may still write, and only to free them.
                    type: array
                    items: {type: string}
                  proven:
                    description: False until each of several API servers has refused the pod. No lock is released before that.
                    type: boolean
---
# Source: lease-handoff/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: handoverhistories.lease-handoff.io
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  group: lease-handoff.io
  scope: Cluster
  names:
    kind: HandoverHistory
    listKind: HandoverHistoryList
    plural: handoverhistories
    singular: handoverhistory
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Namespace, type: string, jsonPath: .workload.namespace}
        - {name: Kind, type: string, jsonPath: .workload.kind}
        - {name: Workload, type: string, jsonPath: .workload.name}
        - {name: Handovers, type: integer, jsonPath: .totals.handovers}
        - {name: Seconds saved, type: number, jsonPath: .totals.savedSeconds}
        - {name: Last, type: date, jsonPath: ".endings[0].time"}
        - {name: Freed by, type: string, jsonPath: ".endings[0].freedBy", priority: 1}
        - {name: Leaderless, type: number, jsonPath: ".endings[0].leaderlessSeconds", priority: 1}
        - {name: Drain, type: number, jsonPath: ".endings[0].drainSeconds", priority: 1}
      schema:
        openAPIV3Schema:
          description: How the last leaders of one enrolled workload ended. The controller writes it, and status reads it. No handover depends on it, so it is safe to delete.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            workload:
              description: What the pods belong to.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                namespace: {type: string}
                kind: {type: string}
                name: {type: string}
            totals:
              description: Of all endings that had a successor, those that are no longer listed too.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                handovers: {type: integer}
                savedSeconds: {type: number}
            releasesItself:
              description: Whether the app freed its own lock the last time that it was stopped and had the chance.
              type: boolean
            counted:
              description: The ids of the latest endings, so that no replica counts one again.
              type: array
              items: {type: string}
            endings:
              description: The last five, with the newest first. A pod with several locks has the figures of the one that was taken last.
              type: array
              items:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  id: {type: string}
                  time: {type: string, description: When the pod stopped leading.}
                  pod: {type: string}
                  lock: {type: string}
                  mode: {type: string}
                  cause: {type: string, description: "Such as deleted, crashed or lapsed, which means that the lock was lost with no sign that its pod ended."}
                  drainSeconds: {type: number, description: "From the deletion, or the end of a wait, to the exit."}
                  freedBy: {type: string, description: "Such as app, hook, offer, controller or expiry."}
                  successor: {type: string, description: "The next leader's pod, or its holder string. Absent if none came."}
                  leaderlessSeconds: {type: number, description: "From the fence, release or exit until the successor had the lock. From the last renewal, if the lock expired first or the exit was reported late."}
                  waitedSeconds: {type: number, description: How long the pod led on after its deletion.}
                  savedSeconds: {type: number, description: "An estimate of the time saved against the lock's expiry, or against the app's own release."}
---
# Source: lease-handoff/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stepdowns.lease-handoff.io
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  group: lease-handoff.io
  scope: Cluster
  names:
    kind: StepDown
    listKind: StepDownList
    plural: stepdowns
    singular: stepdown
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Namespace, type: string, jsonPath: .spec.workload.namespace}
        - {name: Kind, type: string, jsonPath: .spec.workload.kind}
        - {name: Workload, type: string, jsonPath: .spec.workload.name}
        - {name: Step, type: string, jsonPath: .spec.step}
        - {name: Reason, type: string, jsonPath: .spec.reason}
        - {name: Detail, type: string, jsonPath: .spec.detail, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A pod template whose new pods get less of the hook, because injection harmed one. The controller writes and removes it, and the webhook follows the lowest of a template's.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              description: Which pods get less, and why.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                workload:
                  description: What the pods belong to.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    namespace: {type: string}
                    kind: {type: string}
                    name: {type: string}
                owner: {type: string, description: "The UID of the pods' owner, or the name of a pod that has none."}
                template: {type: string, description: "A hash of the template and of the shim's settings."}
                step: {type: string, description: "What new pods get, such as init-container or no-hook."}
                reason: {type: string, description: "A reason code, such as image-failing or injection-refused."}
                detail: {type: string, description: The words of the kubelet or the API server.}
                podUID: {type: string, description: The pod that showed the harm.}
                since: {type: string, description: When that pod was created.}

---
# Source: lease-handoff/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lease-handoff
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: ["lease-handoff.io"]
    resources: ["leaders"]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ["lease-handoff.io"]
    resources: ["handoverhistories"]
    verbs: [get, list, create, patch, delete]
  - apiGroups: ["lease-handoff.io"]
    resources: ["stepdowns"]
    verbs: [list, watch, create, delete]
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: ["validatingadmissionpolicies","validatingadmissionpolicybindings"]
    resourceNames: ["lease-handoff-fence","lease-handoff-fence-backup","lease-handoff-gate"]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: ["nodes"]
    verbs: [get]
  - apiGroups: [""]
    resources: ["nodes"]
    verbs: [list]
  - apiGroups: ["lease-handoff.io"]
    resources: ["fences"]
    verbs: [create]
  - apiGroups: ["lease-handoff.io"]
    resources: ["fences"]
    resourceNames: ["default"]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: ["namespaces"]
    resourceNames: ["lease-handoff"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["discovery.k8s.io"]
    resources: ["endpointslices"]
    resourceNames: ["kubernetes"]
    verbs: [list, watch]
  - apiGroups: ["authentication.k8s.io"]
    resources: ["userextras/authentication.kubernetes.io/pod-uid"]
    verbs: [impersonate]
---
# Source: lease-handoff/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lease-handoff-removal
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: ["authorization.k8s.io"]
    resources: ["subjectaccessreviews"]
    verbs: [create]
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: ["validatingadmissionpolicies","validatingadmissionpolicybindings"]
    resourceNames: ["lease-handoff-fence","lease-handoff-fence-backup","lease-handoff-gate"]
    verbs: [get, patch]
  - apiGroups: ["lease-handoff.io"]
    resources: ["*"]
    verbs: [get, list]
  - apiGroups: [""]
    resources: ["namespaces"]
    verbs: [list]
  - apiGroups: ["lease-handoff.io"]
    resources: ["fences"]
    resourceNames: ["default"]
    verbs: [patch]
  - apiGroups: [""]
    resources: ["namespaces"]
    resourceNames: ["lease-handoff"]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: ["serviceaccounts"]
    resourceNames: ["lease-handoff"]
    verbs: [get, patch]
  - apiGroups: ["rbac.authorization.k8s.io"]
    resources: ["clusterroles","clusterrolebindings"]
    resourceNames: ["lease-handoff-elections","lease-handoff-removal"]
    verbs: [get, patch]
  - apiGroups: ["rbac.authorization.k8s.io"]
    resources: ["roles","rolebindings"]
    resourceNames: ["lease-handoff-elections"]
    verbs: [list, patch]
---
# Source: lease-handoff/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lease-handoff-elections
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: ["pods"]
    verbs: [get, list, watch]
  - apiGroups: ["coordination.k8s.io"]
    resources: ["leases"]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: ["configmaps","endpoints"]
    verbs: [get]
  - apiGroups: [""]
    resources: ["events"]
    verbs: [create]
  - apiGroups: [""]
    resources: ["limitranges"]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: ["pods"]
    verbs: [delete]
  - apiGroups: ["apps"]
    resources: ["replicasets","deployments"]
    verbs: [get]
  - apiGroups: [""]
    resources: ["namespaces"]
    verbs: [get]
---
# Source: lease-handoff/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lease-handoff-shim
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: ["lease-handoff.io"]
    resources: ["leaders"]
    verbs: [get]
---
# Source: lease-handoff/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lease-handoff-fence-reader
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: ["lease-handoff.io"]
    resources: ["fences"]
    verbs: [list, watch]
---
# Source: lease-handoff/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lease-handoff
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lease-handoff
subjects:
  - kind: ServiceAccount
    namespace: "lease-handoff"
    name: lease-handoff
---
# Source: lease-handoff/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lease-handoff-removal
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lease-handoff-removal
subjects:
  - kind: ServiceAccount
    namespace: "lease-handoff"
    name: lease-handoff
---
# Source: lease-handoff/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lease-handoff-elections
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lease-handoff-elections
subjects:
  - kind: ServiceAccount
    namespace: "lease-handoff"
    name: lease-handoff
---
# Source: lease-handoff/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lease-handoff-shim
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lease-handoff-shim
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:serviceaccounts
---
# Source: lease-handoff/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lease-handoff-fence-reader
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lease-handoff-fence-reader
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:serviceaccounts
---
# Source: lease-handoff/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lease-handoff-config
  namespace: "lease-handoff"
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: ["configmaps"]
    resourceNames: ["lease-handoff"]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: ["events"]
    verbs: [create]
---
# Source: lease-handoff/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lease-handoff-prover
  namespace: "lease-handoff"
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: ["serviceaccounts"]
    resourceNames: ["lease-handoff-proof"]
    verbs: [impersonate]
---
# Source: lease-handoff/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lease-handoff-proof
  namespace: "lease-handoff"
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: ["configmaps"]
    resourceNames: ["lease-handoff-proof"]
    verbs: [patch]
---
# Source: lease-handoff/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lease-handoff-config
  namespace: "lease-handoff"
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lease-handoff-config
subjects:
  - kind: ServiceAccount
    namespace: "lease-handoff"
    name: lease-handoff
---
# Source: lease-handoff/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lease-handoff-prover
  namespace: "lease-handoff"
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lease-handoff-prover
subjects:
  - kind: ServiceAccount
    namespace: "lease-handoff"
    name: lease-handoff
---
# Source: lease-handoff/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lease-handoff-proof
  namespace: "lease-handoff"
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lease-handoff-proof
subjects:
  - kind: ServiceAccount
    namespace: "lease-handoff"
    name: lease-handoff-proof
---
# Source: lease-handoff/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: lease-handoff
  namespace: "lease-handoff"
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  selector:
    app.kubernetes.io/name: lease-handoff
  ports:
    - name: https
      port: 443
      targetPort: https
    - name: metrics
      port: 8080
      targetPort: metrics

---
# Source: lease-handoff/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lease-handoff
  namespace: "lease-handoff"
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: lease-handoff
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lease-handoff
        app.kubernetes.io/version: 0.3.0
      annotations:
        checksum/config: 78bbbbb5cabdd48d5f4ae0eb7a8a1a88e760f27e8d9cea1054dd0efccf0aa5a7
    spec:
      serviceAccountName: lease-handoff
      automountServiceAccountToken: true
      enableServiceLinks: false
      # A replica stops in seconds, but in an uninstall it stays for up to 60 s, until the last fenced pod has ended.
      terminationGracePeriodSeconds: 65
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: lease-handoff
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: lease-handoff
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      # Only pulls the shim's image: given no path, install does nothing. If that image was never pushed, the
      # rollout stops here, before a replica has added it to pods that then could not start.
      initContainers:
        - name: pull-shim
          image: "lease-handoff:0.3.0-shim"
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/lease-handoff-shim, install]
          resources:
            limits:
              cpu: "1"
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 160Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
      containers:
        - name: lease-handoff
          image: "lease-handoff:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --config=/etc/lease-handoff/config/config.yaml
            - --config-map=lease-handoff
            - --install-namespace=lease-handoff
            - --tls-dir=/etc/lease-handoff/tls
            - --port=10250
            - --health-port=8080
            - --log-level=info
          env:
            - name: NODE_OPTIONS
              value: "--max-old-space-size=144"
          ports:
            - name: https
              containerPort: 10250
            - name: metrics
              containerPort: 8080
          # Often, so that a new replica is soon ready; for long, so that a starved node does not kill it.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              cpu: "1"
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 160Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - name: config
              mountPath: /etc/lease-handoff/config
              readOnly: true
            - name: tls
              mountPath: /etc/lease-handoff/tls
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: lease-handoff
        - name: tls
          secret:
            secretName: "lease-handoff-tls"

---
# Source: lease-handoff/templates/webhook-mutating.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: lease-handoff
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
  annotations:
    # AKS would add to the selectors: kube-system would get no hook, and the next upgrade would meet a conflict.
    admissions.enforcer/disabled: "true"
    cert-manager.io/inject-ca-from: "lease-handoff/lease-handoff"
webhooks:
  - name: inject.lease-handoff.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "lease-handoff"
        name: lease-handoff
        port: 443
        path: /mutate
    timeoutSeconds: 3
    # It counts an owner's requests, to notice that its pods are refused.
    sideEffects: NoneOnDryRun
    # A later webhook may add a container or a hook, which changes where ours belongs.
    reinvocationPolicy: IfNeeded
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    # enabled, pre-stop, after-exit, and any value that is no mode, so that its author is warned.
    objectSelector:
      matchExpressions:
        - key: lease-handoff.io/election
          operator: Exists
        - key: lease-handoff.io/election
          operator: NotIn
          values: [observe, disabled]
    # An after-exit pod is sent only to wait, or to be warned of an unknown key. A selector can see neither.
    matchConditions:
      - name: needs-the-hook
        expression: >-
          object.metadata.?labels[?'lease-handoff.io/election'].orValue('') != 'after-exit' ||
          object.metadata.?annotations[?'lease-handoff.io/wait'].hasValue() ||
          size(object.metadata.?labels.orValue({}).filter(k, k.lowerAscii().matches('^(lease-handoff[.]io/|l[eas]{3,5}[-_.]?h[and]{2,4}[-_.]?(of{1,3}|over)([-.](k8s[.])?[a-z]{1,3})?[/.]((leader.?)?e[lect]{3,5}[ion]{0,4}s?|l[ocks]{2,5}|leases?|co[ntaier]{5,8}(s|.?name)?|(on.?)?c[rash]{3,5}|c[learn]{3,5}|w[ait]{2,4}(s|.?(for|time|sec).*)?|(acts?.?)?out.?side.*)$)') && !(k in ['lease-handoff.io/election']))) > 0 ||
          size(object.metadata.?annotations.orValue({}).filter(k, k.lowerAscii().matches('^(lease-handoff[.]io/|l[eas]{3,5}[-_.]?h[and]{2,4}[-_.]?(of{1,3}|over)([-.](k8s[.])?[a-z]{1,3})?[/.]((leader.?)?e[lect]{3,5}[ion]{0,4}s?|l[ocks]{2,5}|leases?|co[ntaier]{5,8}(s|.?name)?|(on.?)?c[rash]{3,5}|c[learn]{3,5}|w[ait]{2,4}(s|.?(for|time|sec).*)?|(acts?.?)?out.?side.*)$)') && !(k in ['lease-handoff.io/locks', 'lease-handoff.io/container', 'lease-handoff.io/on-crash', 'lease-handoff.io/clear', 'lease-handoff.io/wait', 'lease-handoff.io/acts-outside-api', 'lease-handoff.io/woken']))) > 0
    namespaceSelector:
      matchExpressions:
        # A webhook that sees its own pods can hold up its own recovery.
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["lease-handoff"]
  # These hold a successor's write to an offered Lease until the old leader is fenced or dead, and must come first. Each
  # is called only if the one before it has answered, so nobody waits for long on a webhook that hangs: see
  # src/handover/rules/hold.ts. Together they fit into the 34 s that the API server gives an update.
  - name: hand-over.lease-handoff.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "lease-handoff"
        name: lease-handoff
        port: 443
        path: /hand-over
    rules:
      - apiGroups: [coordination.k8s.io]
        apiVersions: [v1]
        resources: [leases]
        operations: [UPDATE]
        scope: Namespaced
    objectSelector:
      matchExpressions:
        - key: lease-handoff.io/offered
          operator: Exists
        # Neither an API server's identity nor a node's heartbeat may wait for us, whoever labels it.
        - key: apiserver.kubernetes.io/identity
          operator: DoesNotExist
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-node-lease"]
    timeoutSeconds: 1
    sideEffects: NoneOnDryRun
    matchConditions:
      - name: successor-asks
        expression: "oldObject != null && oldObject.spec.?holderIdentity.orValue('') == '' && object.spec.?holderIdentity.orValue('') != '' && object.spec.?acquireTime != oldObject.spec.?acquireTime && !(request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'][?0].orValue('not-a-pod') in [oldObject.metadata.?labels[?'lease-handoff.io/offered'].orValue(''), object.metadata.?labels[?'lease-handoff.io/offered'].orValue('')]) && ((oldObject.metadata.?labels[?'lease-handoff.io/offered'].orValue('') != '' && oldObject.spec.?leaseDurationSeconds.orValue(0) > 1) ? object.spec.?renewTime.orValue('') < oldObject.metadata.?annotations[?'lease-handoff.io/until'].orValue('') : object.metadata.?labels[?'lease-handoff.io/offered'].orValue('') != '' && object.metadata.?resourceVersion != oldObject.metadata.?resourceVersion)"
  - name: hold-1.lease-handoff.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "lease-handoff"
        name: lease-handoff
        port: 443
        path: /hand-over
    rules:
      - apiGroups: [coordination.k8s.io]
        apiVersions: [v1]
        resources: [leases]
        operations: [UPDATE]
        scope: Namespaced
    objectSelector:
      matchExpressions:
        - key: lease-handoff.io/offered
          operator: Exists
        # Neither an API server's identity nor a node's heartbeat may wait for us, whoever labels it.
        - key: apiserver.kubernetes.io/identity
          operator: DoesNotExist
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-node-lease"]
    timeoutSeconds: 9
    sideEffects: NoneOnDryRun
    matchConditions:
      - name: still-held
        expression: >-
          object.metadata.?annotations[?'lease-handoff.io/held'].orValue('')
          .startsWith(oldObject.metadata.resourceVersion + '/1/')
  - name: hold-2.lease-handoff.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "lease-handoff"
        name: lease-handoff
        port: 443
        path: /hand-over
    rules:
      - apiGroups: [coordination.k8s.io]
        apiVersions: [v1]
        resources: [leases]
        operations: [UPDATE]
        scope: Namespaced
    objectSelector:
      matchExpressions:
        - key: lease-handoff.io/offered
          operator: Exists
        # Neither an API server's identity nor a node's heartbeat may wait for us, whoever labels it.
        - key: apiserver.kubernetes.io/identity
          operator: DoesNotExist
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-node-lease"]
    timeoutSeconds: 9
    sideEffects: NoneOnDryRun
    matchConditions:
      - name: still-held
        expression: >-
          object.metadata.?annotations[?'lease-handoff.io/held'].orValue('')
          .startsWith(oldObject.metadata.resourceVersion + '/2/')
  - name: hold-3.lease-handoff.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "lease-handoff"
        name: lease-handoff
        port: 443
        path: /hand-over
    rules:
      - apiGroups: [coordination.k8s.io]
        apiVersions: [v1]
        resources: [leases]
        operations: [UPDATE]
        scope: Namespaced
    objectSelector:
      matchExpressions:
        - key: lease-handoff.io/offered
          operator: Exists
        # Neither an API server's identity nor a node's heartbeat may wait for us, whoever labels it.
        - key: apiserver.kubernetes.io/identity
          operator: DoesNotExist
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-node-lease"]
    timeoutSeconds: 9
    sideEffects: NoneOnDryRun
    matchConditions:
      - name: still-held
        expression: >-
          object.metadata.?annotations[?'lease-handoff.io/held'].orValue('')
          .startsWith(oldObject.metadata.resourceVersion + '/3/')
  - name: stamp.lease-handoff.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    clientConfig:
      service:
        namespace: "lease-handoff"
        name: lease-handoff
        port: 443
        path: /stamp
    rules:
      - apiGroups: [coordination.k8s.io]
        apiVersions: [v1]
        resources: [leases]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    objectSelector:
      matchExpressions:
        - key: lease-handoff.io/watched
          operator: Exists
        # Neither an API server's identity nor a node's heartbeat may wait for us, whoever labels it.
        - key: apiserver.kubernetes.io/identity
          operator: DoesNotExist
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-node-lease"]
    # `Ignore` does not help an elector whose own deadline passes first.
    timeoutSeconds: 1
    sideEffects: None
    matchConditions:
      - name: stamp-would-change
        expression: >-
          oldObject == null
          || oldObject.metadata.?labels[?'apiserver.kubernetes.io/identity'].hasValue()
          || object.metadata.?annotations[?'lease-handoff.io/holder'].orValue('') != oldObject.metadata.?annotations[?'lease-handoff.io/holder'].orValue('')
          || object.metadata.?labels[?'lease-handoff.io/watched'].hasValue() != oldObject.metadata.?labels[?'lease-handoff.io/watched'].hasValue() && (object.metadata.?annotations[?'lease-handoff.io/holder'].orValue('') != '' || (object.spec.?holderIdentity.orValue('') != '' && object.spec.?renewTime != oldObject.spec.?renewTime))
          || (object.spec.?holderIdentity.orValue('') != '' && object.spec.?renewTime != oldObject.spec.?renewTime) && (oldObject.metadata.?labels[?'lease-handoff.io/offered'].orValue('') != ''
          || oldObject.metadata.?annotations[?'lease-handoff.io/holder'].orValue('') != request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'][?0].orValue('not-a-pod') + '/' + object.spec.?acquireTime.orValue('') + '/' + object.spec.?holderIdentity.orValue(''))
      # A signed-off bid has its stamp already, and the gate refuses any other. Another call would only lengthen the gap.
      - name: no-bid
        expression: >-
          oldObject == null || oldObject.spec.?holderIdentity.orValue('') != ''
          || (object.metadata.?annotations[?'lease-handoff.io/signed-off'] == oldObject.metadata.?resourceVersion
          ? object.metadata.?annotations[?'lease-handoff.io/holder'].orValue('') != request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'][?0].orValue('not-a-pod') + '/' + object.spec.?acquireTime.orValue('') + '/' + object.spec.?holderIdentity.orValue('')
          : !((oldObject.metadata.?labels[?'lease-handoff.io/offered'].orValue('') != '' && oldObject.spec.?leaseDurationSeconds.orValue(0) > 1) && oldObject != null && oldObject.spec.?holderIdentity.orValue('') == '' && object.spec.?holderIdentity.orValue('') != '' && object.spec.?acquireTime != oldObject.spec.?acquireTime && !(request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'][?0].orValue('not-a-pod') in [oldObject.metadata.?labels[?'lease-handoff.io/offered'].orValue(''), object.metadata.?labels[?'lease-handoff.io/offered'].orValue('')]) && ((oldObject.metadata.?labels[?'lease-handoff.io/offered'].orValue('') != '' && oldObject.spec.?leaseDurationSeconds.orValue(0) > 1) ? object.spec.?renewTime.orValue('') < oldObject.metadata.?annotations[?'lease-handoff.io/until'].orValue('') : object.metadata.?labels[?'lease-handoff.io/offered'].orValue('') != '' && object.metadata.?resourceVersion != oldObject.metadata.?resourceVersion)))

---
# Source: lease-handoff/templates/cert-manager.yaml
# A self-signed leaf would change its trust root at each renewal, and race the injected caBundle.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: lease-handoff-ca
  namespace: "lease-handoff"
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  isCA: true
  commonName: lease-handoff-ca
  # Ten years, renewed two years ahead: longer than a leaf lives, so that none outlives its CA.
  duration: 87600h0m0s
  renewBefore: 17520h0m0s
  privateKey:
    algorithm: ECDSA
    size: 256
    # With the same key, a leaf verifies under the CA from before and from after a renewal.
    rotationPolicy: Never
  secretName: lease-handoff-ca
  secretTemplate:
    labels:
      app.kubernetes.io/name: lease-handoff
  issuerRef:
    group: cert-manager.io
    kind: Issuer
    name: lease-handoff-self-signed
---
# Source: lease-handoff/templates/cert-manager.yaml
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: lease-handoff
  namespace: "lease-handoff"
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  dnsNames:
    - "lease-handoff.lease-handoff.svc"
  usages: [digital signature, server auth]
  # A year, renewed four months ahead, so that an expiry warning means that renewal has failed.
  duration: 8760h0m0s
  renewBefore: 2880h0m0s
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Always
  secretName: "lease-handoff-tls"
  secretTemplate:
    labels:
      app.kubernetes.io/name: lease-handoff
  issuerRef:
    group: cert-manager.io
    kind: Issuer
    name: lease-handoff-ca

---
# Source: lease-handoff/templates/cert-manager.yaml
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: lease-handoff-self-signed
  namespace: "lease-handoff"
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  selfSigned: {}
---
# Source: lease-handoff/templates/cert-manager.yaml
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: lease-handoff-ca
  namespace: "lease-handoff"
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  ca:
    secretName: lease-handoff-ca
---
# Source: lease-handoff/templates/fence.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lease-handoff-fence
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  # This policy sees every write in the cluster, so it must never refuse one by mistake. The price is that an
  # expression that errors lets a fenced pod through: reach every field that can be absent with `?`.
  failurePolicy: Ignore
  paramKind:
    apiVersion: lease-handoff.io/v1alpha1
    kind: Fence
  matchConstraints:
    # This matches every namespace, since no name has a dot. But a selector makes the API server look the namespace up
    # here, where a failure skips the policy. Its own lookup later on would refuse the write with a 404, whoever made it.
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [no.such.namespace]}
    # Defaults are spelled out, because Argo CD would show them as drift.
    matchPolicy: Equivalent
    objectSelector: {}
    resourceRules:
      - apiGroups: ["*"]
        apiVersions: ["*"]
        resources: ["*/*"]
        operations: [CREATE, UPDATE, DELETE, CONNECT]
        scope: "*"
    excludeResourceRules:
      - apiGroups: ["", events.k8s.io]
        apiVersions: ["*"]
        resources: [events]
        operations: ["*"]
        scope: "*"
  # Unrelated writes stop here, after one lookup. Each later stage would convert their objects again.
  matchConditions:
    - name: caller-is-fenced
      expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'][?0].orValue('') in params.?pods.orValue({}) && request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'][?0].orValue('') != '' && params.metadata.name == 'default'
  variables:
    - name: locks
      expression: >-
        params.pods[request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'][?0].orValue('')].?locks.orValue([])
    - name: freesOwnLease
      expression: >-
        request.operation == 'UPDATE'
        && request.resource.group == 'coordination.k8s.io' && request.resource.resource == 'leases'
        && object.?spec.?holderIdentity.orValue('') == ''
        && (request.namespace + '/' + request.name + '=' + oldObject.?spec.?holderIdentity.orValue('')) in variables.locks
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: oldLabels
      expression: oldObject.metadata.?labels.orValue({})
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
    # A ConfigMap or Endpoints lock is a JSON record in an annotation. The controller may not see such a lock, so the
    # pod's entry does not list it, and the app's own release is the only one that it gets.
    - name: record
      expression: variables.annotations[?'control-plane.alpha.kubernetes.io/leader'].orValue('')
    - name: oldRecord
      expression: variables.oldAnnotations[?'control-plane.alpha.kubernetes.io/leader'].orValue('')
    # CEL cannot parse JSON. A holder that is written with an escape matches no name, so its release is refused.
    - name: oldHolders
      expression: >-
        variables.oldRecord.findAll(r'(?i)"holderIdentity"\s*:\s*"[^"]*"').map(field, field.split('"')[3])
    # The sizes are bounded, because an expression that costs too much is an error too.
    - name: freesOwnRecord
      expression: >-
        request.operation == 'UPDATE'
        && request.resource.group == '' && request.resource.resource in ['configmaps', 'endpoints']
        && size(variables.record) <= 4096 && size(variables.oldRecord) <= 4096
        && variables.record.matches(r'(?s)^\s*\{.*\}\s*$')
        && !variables.record.matches(r'(?i)"holderIdentity"\s*:\s*"[^"]')
        && size(variables.oldHolders) == 1 && variables.oldHolders[0] != ''
        && (variables.oldHolders == request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([])
        || variables.locks.exists(lock, lock.split('=', 2)[?1].orValue('') == variables.oldHolders[0]))
    - name: keepsOwners
      expression: >-
        object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
  validations:
    # A shim takes a 403 for proof, and releases. So until every API server has this entry, the refusal is a 422.
    # The first rule that fails gives the answer.
    - expression: >-
        params.pods[request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'][?0].orValue('')].?proven.orValue(true) || variables.freesOwnLease || variables.freesOwnRecord
      reason: Invalid
      message: this pod is being deleted and is handing over its leadership
    # All that a fenced pod may do is to free a lock that still names it.
    - expression: variables.freesOwnLease || variables.freesOwnRecord
      reason: Forbidden
      message: this pod is being deleted and has handed over its leadership
    # Rules of their own, so that an error in them cannot open the one above. The times are left free, because
    # each library's release sets them in its own way.
    - expression: >-
        !variables.freesOwnLease || (
        variables.keepsOwners
        && object.?spec.?strategy == oldObject.spec.?strategy
        && object.?spec.?preferredHolder == oldObject.spec.?preferredHolder
        && object.?spec.?leaseDurationSeconds.orValue(1) <= oldObject.spec.?leaseDurationSeconds.orValue(1)
        && variables.labels.all(key, variables.oldLabels[?key] == variables.labels[?key])
        && variables.oldLabels.all(key, key in variables.labels || key == 'lease-handoff.io/offered')
        && variables.annotations.all(key, variables.oldAnnotations[?key] == variables.annotations[?key])
        && variables.oldAnnotations.all(key, key in variables.annotations || key in [
        'lease-handoff.io/leaving', 'lease-handoff.io/declined', 'lease-handoff.io/holder',
        'lease-handoff.io/until', 'lease-handoff.io/signed-off']))
      reason: Forbidden
      message: this pod has handed over its leadership, and its release may change nothing else on the Lease
    - expression: >-
        !variables.freesOwnRecord || (
        variables.keepsOwners
        && variables.labels == variables.oldLabels
        && object.?data == oldObject.?data && object.?binaryData == oldObject.?binaryData
        && object.?immutable == oldObject.?immutable && object.?subsets == oldObject.?subsets
        && size(variables.annotations) == size(variables.oldAnnotations)
        && variables.annotations.all(key, key == 'control-plane.alpha.kubernetes.io/leader' || variables.oldAnnotations[?key] == variables.annotations[?key]))
      reason: Forbidden
      message: this pod has handed over its leadership, and its release may change nothing but the lock's record
---
# Source: lease-handoff/templates/fence.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lease-handoff-fence-backup
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  # This policy sees every write in the cluster, so it must never refuse one by mistake. The price is that an
  # expression that errors lets a fenced pod through: reach every field that can be absent with `?`.
  failurePolicy: Ignore
  paramKind:
    apiVersion: v1
    kind: Namespace
  matchConstraints:
    # This matches every namespace, since no name has a dot. But a selector makes the API server look the namespace up
    # here, where a failure skips the policy. Its own lookup later on would refuse the write with a 404, whoever made it.
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [no.such.namespace]}
    # Defaults are spelled out, because Argo CD would show them as drift.
    matchPolicy: Equivalent
    objectSelector: {}
    resourceRules:
      - apiGroups: ["*"]
        apiVersions: ["*"]
        resources: ["*/*"]
        operations: [CREATE, UPDATE, DELETE, CONNECT]
        scope: "*"
    excludeResourceRules:
      - apiGroups: ["", events.k8s.io]
        apiVersions: ["*"]
        resources: [events]
        operations: ["*"]
        scope: "*"
  # Unrelated writes stop here, after one lookup. Each later stage would convert their objects again.
  matchConditions:
    - name: caller-is-fenced
      expression: >-
        ('fenced.lease-handoff.io/' + request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'][?0].orValue('')) in params.metadata.?annotations.orValue({}) && request.userInfo.?username.orValue('') != 'system:serviceaccount:lease-handoff:lease-handoff'
  variables:
    - name: locks
      expression: >-
        params.metadata.annotations['fenced.lease-handoff.io/' + request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'][?0].orValue('')].split('\n')
    - name: freesOwnLease
      expression: >-
        request.operation == 'UPDATE'
        && request.resource.group == 'coordination.k8s.io' && request.resource.resource == 'leases'
        && object.?spec.?holderIdentity.orValue('') == ''
        && (request.namespace + '/' + request.name + '=' + oldObject.?spec.?holderIdentity.orValue('')) in variables.locks
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: oldLabels
      expression: oldObject.metadata.?labels.orValue({})
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
    # A ConfigMap or Endpoints lock is a JSON record in an annotation. The controller may not see such a lock, so the
    # pod's entry does not list it, and the app's own release is the only one that it gets.
    - name: record
      expression: variables.annotations[?'control-plane.alpha.kubernetes.io/leader'].orValue('')
    - name: oldRecord
      expression: variables.oldAnnotations[?'control-plane.alpha.kubernetes.io/leader'].orValue('')
    # CEL cannot parse JSON. A holder that is written with an escape matches no name, so its release is refused.
    - name: oldHolders
      expression: >-
        variables.oldRecord.findAll(r'(?i)"holderIdentity"\s*:\s*"[^"]*"').map(field, field.split('"')[3])
    # The sizes are bounded, because an expression that costs too much is an error too.
    - name: freesOwnRecord
      expression: >-
        request.operation == 'UPDATE'
        && request.resource.group == '' && request.resource.resource in ['configmaps', 'endpoints']
        && size(variables.record) <= 4096 && size(variables.oldRecord) <= 4096
        && variables.record.matches(r'(?s)^\s*\{.*\}\s*$')
        && !variables.record.matches(r'(?i)"holderIdentity"\s*:\s*"[^"]')
        && size(variables.oldHolders) == 1 && variables.oldHolders[0] != ''
        && (variables.oldHolders == request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([])
        || variables.locks.exists(lock, lock.split('=', 2)[?1].orValue('') == variables.oldHolders[0]))
    - name: keepsOwners
      expression: >-
        object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
  validations:
    # All that a fenced pod may do is to free a lock that still names it.
    - expression: variables.freesOwnLease || variables.freesOwnRecord
      reason: Forbidden
      message: this pod is being deleted and has handed over its leadership (on behalf of ValidatingAdmissionPolicy 'lease-handoff-fence')
    # Rules of their own, so that an error in them cannot open the one above. The times are left free, because
    # each library's release sets them in its own way.
    - expression: >-
        !variables.freesOwnLease || (
        variables.keepsOwners
        && object.?spec.?strategy == oldObject.spec.?strategy
        && object.?spec.?preferredHolder == oldObject.spec.?preferredHolder
        && object.?spec.?leaseDurationSeconds.orValue(1) <= oldObject.spec.?leaseDurationSeconds.orValue(1)
        && variables.labels.all(key, variables.oldLabels[?key] == variables.labels[?key])
        && variables.oldLabels.all(key, key in variables.labels || key == 'lease-handoff.io/offered')
        && variables.annotations.all(key, variables.oldAnnotations[?key] == variables.annotations[?key])
        && variables.oldAnnotations.all(key, key in variables.annotations || key in [
        'lease-handoff.io/leaving', 'lease-handoff.io/declined', 'lease-handoff.io/holder',
        'lease-handoff.io/until', 'lease-handoff.io/signed-off']))
      reason: Forbidden
      message: this pod has handed over its leadership, and its release may change nothing else on the Lease (on behalf of ValidatingAdmissionPolicy 'lease-handoff-fence')
    - expression: >-
        !variables.freesOwnRecord || (
        variables.keepsOwners
        && variables.labels == variables.oldLabels
        && object.?data == oldObject.?data && object.?binaryData == oldObject.?binaryData
        && object.?immutable == oldObject.?immutable && object.?subsets == oldObject.?subsets
        && size(variables.annotations) == size(variables.oldAnnotations)
        && variables.annotations.all(key, key == 'control-plane.alpha.kubernetes.io/leader' || variables.oldAnnotations[?key] == variables.annotations[?key]))
      reason: Forbidden
      message: this pod has handed over its leadership, and its release may change nothing but the lock's record (on behalf of ValidatingAdmissionPolicy 'lease-handoff-fence')
---
# Source: lease-handoff/templates/gate.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lease-handoff-gate
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  # Only Leases with the label get here, and a write that passed by an error would give two leaders. So that none is
  # refused by an error either, reach every field that can be absent with `?`, and parse nothing.
  failurePolicy: Fail
  matchConstraints:
    # Defaults are spelled out, because Argo CD would show them as drift.
    matchPolicy: Equivalent
    namespaceSelector: {}
    # This matches if the old or the new object has the label.
    objectSelector:
      matchExpressions:
        - {key: lease-handoff.io/offered, operator: Exists}
    resourceRules:
      - apiGroups: [coordination.k8s.io]
        apiVersions: [v1]
        resources: [leases]
        operations: [UPDATE]
        scope: Namespaced
  variables:
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: oldLabels
      expression: oldObject.metadata.?labels.orValue({})
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
    - name: holder
      expression: object.?spec.?holderIdentity.orValue('')
    # Every release sets the duration to 1 s, so a label that is left over means nothing.
    - name: wasOffered
      expression: >-
        'lease-handoff.io/offered' in variables.oldLabels
        && oldObject.?spec.?holderIdentity.orValue('') == ''
        && oldObject.?spec.?leaseDurationSeconds.orValue(0) > 1
    - name: offeredBy
      expression: variables.oldLabels[?'lease-handoff.io/offered'].orValue('')
    # Times are compared as text. The API renders them in UTC with six fractional digits, and `until` is written alike.
    - name: until
      expression: variables.oldAnnotations[?'lease-handoff.io/until'].orValue('')
    - name: namesStampedHolder
      expression: >-
        variables.oldAnnotations[?'lease-handoff.io/holder'].orValue('')
        == variables.offeredBy + '/' + dyn(oldObject).?spec.?acquireTime.orValue('') + '/' + variables.holder
    # Only under the stamp's holder string: a second elector in the same pod is a standby like any other.
    - name: isRetake
      expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'].orValue([]) == [variables.offeredBy]
        && variables.namesStampedHolder
    # It names the version that it replaces, so one that is left from an earlier handover opens nothing.
    - name: isSignedOff
      expression: >-
        variables.annotations[?'lease-handoff.io/signed-off'].orValue('') == oldObject.metadata.?resourceVersion.orValue('-')
    - name: isPastUntil
      expression: dyn(object).?spec.?renewTime.orValue('') >= variables.until
    - name: isRestore
      expression: >-
        object.?spec.?acquireTime == oldObject.?spec.?acquireTime
        && object.?spec.?renewTime == oldObject.?spec.?renewTime
        && variables.namesStampedHolder
  validations:
    # A dry run must meet this refusal before an offer is made.
    - expression: "!('lease-handoff.io/gate-probe' in variables.annotations)"
      reason: Forbidden
      message: the gate is in force
    - expression: >-
        !variables.wasOffered || variables.holder == ''
        || variables.isRetake || variables.isSignedOff || variables.isPastUntil || variables.isRestore
      reason: Forbidden
      message: this lock is being handed over, and its old leader has not been stopped yet
    # Otherwise an edit could leave a lock that looks free and has no guard.
    - expression: >-
        !variables.wasOffered || variables.holder != '' || object.?spec.?leaseDurationSeconds.orValue(0) <= 1 || (
        ['lease-handoff.io/offered', 'lease-handoff.io/watched'].all(key, variables.labels[?key] == variables.oldLabels[?key])
        && variables.annotations[?'lease-handoff.io/holder'] == variables.oldAnnotations[?'lease-handoff.io/holder']
        && 'lease-handoff.io/until' in variables.annotations
        && variables.annotations[?'lease-handoff.io/until'].orValue('') >= variables.until)
      reason: Forbidden
      message: this lock is being handed over, and keeps its lease-handoff.io labels and annotations until it has a holder or is released
    # An elector that renews without looking at the holder would otherwise lead on past `until`, with the gate open.
    - expression: >-
        !variables.wasOffered || variables.holder != '' || object.?spec.?leaseDurationSeconds.orValue(0) <= 1
        || dyn(object).?spec.?renewTime.orValue('') <= dyn(oldObject).?spec.?renewTime.orValue('')
        || variables.annotations[?'lease-handoff.io/until'].orValue('') > variables.until
      reason: Forbidden
      message: this lock is being handed over, and a renewal must name its holder
---
# Source: lease-handoff/templates/hints.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lease-handoff-workload-hints
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  failurePolicy: Ignore
  variables:
    - name: mode
      expression: object.spec.?template.?metadata.?labels[?'lease-handoff.io/election']
    - name: unknown_labels
      expression: "object.spec.?template.?metadata.?labels.orValue({}).filter(k, k.lowerAscii().matches('^(lease-handoff[.]io/|l[eas]{3,5}[-_.]?h[and]{2,4}[-_.]?(of{1,3}|over)([-.](k8s[.])?[a-z]{1,3})?[/.]((leader.?)?e[lect]{3,5}[ion]{0,4}s?|l[ocks]{2,5}|leases?|co[ntaier]{5,8}(s|.?name)?|(on.?)?c[rash]{3,5}|c[learn]{3,5}|w[ait]{2,4}(s|.?(for|time|sec).*)?|(acts?.?)?out.?side.*)$)') && !(k in ['lease-handoff.io/election']))"
    - name: unknown_annotations
      expression: "object.spec.?template.?metadata.?annotations.orValue({}).filter(k, k.lowerAscii().matches('^(lease-handoff[.]io/|l[eas]{3,5}[-_.]?h[and]{2,4}[-_.]?(of{1,3}|over)([-.](k8s[.])?[a-z]{1,3})?[/.]((leader.?)?e[lect]{3,5}[ion]{0,4}s?|l[ocks]{2,5}|leases?|co[ntaier]{5,8}(s|.?name)?|(on.?)?c[rash]{3,5}|c[learn]{3,5}|w[ait]{2,4}(s|.?(for|time|sec).*)?|(acts?.?)?out.?side.*)$)') && !(k in ['lease-handoff.io/locks', 'lease-handoff.io/container', 'lease-handoff.io/on-crash', 'lease-handoff.io/clear', 'lease-handoff.io/wait', 'lease-handoff.io/acts-outside-api', 'lease-handoff.io/woken']))"
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    # No selector sees the labels of a template.
    objectSelector: {}
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
  validations:
    # Many charts put the same labels on both.
    - expression: "!object.metadata.?labels[?'lease-handoff.io/election'].hasValue() || object.metadata.?labels[?'lease-handoff.io/election'] == variables.mode"
      message: lease-handoff.io/election has no effect on the workload itself. Put it on the pod template [label-misplaced]
    - expression: >-
        !object.metadata.?annotations[?'lease-handoff.io/wait'].hasValue()
        || object.spec.?template.?metadata.?annotations[?'lease-handoff.io/wait'].hasValue()
      message: lease-handoff.io/wait has no effect on the workload itself. Put it on the pod template [wait-misplaced]
    - expression: size(['lease-handoff.io/locks', 'lease-handoff.io/container', 'lease-handoff.io/on-crash', 'lease-handoff.io/clear', 'lease-handoff.io/acts-outside-api'].filter(k, object.metadata.?annotations[?k].hasValue() && !object.spec.?template.?metadata.?annotations[?k].hasValue())) == 0
      messageExpression: >-
        'An annotation has no effect on the workload itself. Put it on the pod template ('
        + ['lease-handoff.io/locks', 'lease-handoff.io/container', 'lease-handoff.io/on-crash', 'lease-handoff.io/clear', 'lease-handoff.io/acts-outside-api'].filter(k, object.metadata.?annotations[?k].hasValue() && !object.spec.?template.?metadata.?annotations[?k].hasValue()).join(', ')
        + ') [annotation-misplaced]'
    # The most common bad value. The webhook knows the others.
    - expression: >-
        !object.spec.?template.?metadata.?annotations[?'lease-handoff.io/wait'].orValue('').matches('^([1-9][0-9]?|[1-5][0-9][0-9]|600)$')
      messageExpression: >-
        'lease-handoff.io/wait must be from 1s to 10m, such as 90s or 1m30s; the pod will not wait for a successor (it is "'
        + object.spec.?template.?metadata.?annotations[?'lease-handoff.io/wait'].value() + '"; did you mean '
        + object.spec.?template.?metadata.?annotations[?'lease-handoff.io/wait'].value() + 's?) [invalid-wait]'
    - expression: size(variables.unknown_labels) == 0 || variables.mode.orValue('') == 'disabled'
      messageExpression: >-
        'A label or annotation cannot be read; nothing is done for this pod (the label ' + variables.unknown_labels[0] + ' is unknown' + (
        variables.unknown_labels[0].lowerAscii().matches('[/.]((leader.?)?e[lect]{3,5}[ion]{0,4}s?)$') ? '; did you mean the label lease-handoff.io/election?' :
        variables.unknown_labels[0].lowerAscii().matches('[/.](l[ocks]{2,5}|leases?)$') ? '; did you mean the annotation lease-handoff.io/locks?' :
        variables.unknown_labels[0].lowerAscii().matches('[/.](co[ntaier]{5,8}(s|.?name)?)$') ? '; did you mean the annotation lease-handoff.io/container?' :
        variables.unknown_labels[0].lowerAscii().matches('[/.]((on.?)?c[rash]{3,5})$') ? '; did you mean the annotation lease-handoff.io/on-crash?' :
        variables.unknown_labels[0].lowerAscii().matches('[/.](c[learn]{3,5})$') ? '; did you mean the annotation lease-handoff.io/clear?' :
        variables.unknown_labels[0].lowerAscii().matches('[/.](w[ait]{2,4}(s|.?(for|time|sec).*)?)$') ? '; did you mean the annotation lease-handoff.io/wait?' :
        variables.unknown_labels[0].lowerAscii().matches('[/.]((acts?.?)?out.?side.*)$') ? '; did you mean the annotation lease-handoff.io/acts-outside-api?' :
        '') + ') [invalid-annotation]'
    - expression: size(variables.unknown_annotations) == 0 || variables.mode.orValue('') == 'disabled'
      messageExpression: >-
        'A label or annotation cannot be read; nothing is done for this pod (the annotation ' + variables.unknown_annotations[0] + ' is unknown' + (
        variables.unknown_annotations[0].lowerAscii().matches('[/.]((leader.?)?e[lect]{3,5}[ion]{0,4}s?)$') ? '; did you mean the label lease-handoff.io/election?' :
        variables.unknown_annotations[0].lowerAscii().matches('[/.](l[ocks]{2,5}|leases?)$') ? '; did you mean the annotation lease-handoff.io/locks?' :
        variables.unknown_annotations[0].lowerAscii().matches('[/.](co[ntaier]{5,8}(s|.?name)?)$') ? '; did you mean the annotation lease-handoff.io/container?' :
        variables.unknown_annotations[0].lowerAscii().matches('[/.]((on.?)?c[rash]{3,5})$') ? '; did you mean the annotation lease-handoff.io/on-crash?' :
        variables.unknown_annotations[0].lowerAscii().matches('[/.](c[learn]{3,5})$') ? '; did you mean the annotation lease-handoff.io/clear?' :
        variables.unknown_annotations[0].lowerAscii().matches('[/.](w[ait]{2,4}(s|.?(for|time|sec).*)?)$') ? '; did you mean the annotation lease-handoff.io/wait?' :
        variables.unknown_annotations[0].lowerAscii().matches('[/.]((acts?.?)?out.?side.*)$') ? '; did you mean the annotation lease-handoff.io/acts-outside-api?' :
        '') + ') [invalid-annotation]'
    - expression: variables.mode.orValue('observe') in ['enabled', 'pre-stop', 'after-exit', 'observe', 'disabled']
      messageExpression: >-
        'lease-handoff.io/election must be enabled, pre-stop, after-exit, observe or disabled; nothing is done for this pod (it is "'
        + variables.mode.value() + '"' + (
        variables.mode.value().lowerAscii().matches('^af|^post|exit$') ? '; did you mean after-exit?' :
        variables.mode.value().lowerAscii().matches('^pre|^p.{1,3}stop$') ? '; did you mean pre-stop?' :
        variables.mode.value().lowerAscii().matches('^ob|serve$') ? '; did you mean observe?' :
        variables.mode.value().lowerAscii().matches('^dis|^(off|false|no|none)$') ? '; did you mean disabled?' :
        variables.mode.value().lowerAscii().matches('^en|^(on|true|yes|auto)$') ? '; did you mean enabled?' :
        '') + ') [unknown-mode]'
---
# Source: lease-handoff/templates/hints.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lease-handoff-pod-hints
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  failurePolicy: Ignore
  variables:
    - name: mode
      expression: object.metadata.?labels[?'lease-handoff.io/election']
    - name: unknown_labels
      expression: "object.metadata.?labels.orValue({}).filter(k, k.lowerAscii().matches('^(lease-handoff[.]io/|l[eas]{3,5}[-_.]?h[and]{2,4}[-_.]?(of{1,3}|over)([-.](k8s[.])?[a-z]{1,3})?[/.]((leader.?)?e[lect]{3,5}[ion]{0,4}s?|l[ocks]{2,5}|leases?|co[ntaier]{5,8}(s|.?name)?|(on.?)?c[rash]{3,5}|c[learn]{3,5}|w[ait]{2,4}(s|.?(for|time|sec).*)?|(acts?.?)?out.?side.*)$)') && !(k in ['lease-handoff.io/election']))"
    - name: unknown_annotations
      expression: "object.metadata.?annotations.orValue({}).filter(k, k.lowerAscii().matches('^(lease-handoff[.]io/|l[eas]{3,5}[-_.]?h[and]{2,4}[-_.]?(of{1,3}|over)([-.](k8s[.])?[a-z]{1,3})?[/.]((leader.?)?e[lect]{3,5}[ion]{0,4}s?|l[ocks]{2,5}|leases?|co[ntaier]{5,8}(s|.?name)?|(on.?)?c[rash]{3,5}|c[learn]{3,5}|w[ait]{2,4}(s|.?(for|time|sec).*)?|(acts?.?)?out.?side.*)$)') && !(k in ['lease-handoff.io/locks', 'lease-handoff.io/container', 'lease-handoff.io/on-crash', 'lease-handoff.io/clear', 'lease-handoff.io/wait', 'lease-handoff.io/acts-outside-api', 'lease-handoff.io/woken']))"
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    # Other people's pods must cost nothing, so a pod whose mistake is that it lacks the label gets no warning here.
    objectSelector:
      matchExpressions:
        - {key: lease-handoff.io/election, operator: Exists}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE, UPDATE]
        scope: Namespaced
  matchConditions:
    - name: not-told-by-the-webhook
      expression: >-
        request.operation == 'UPDATE' ||
        object.metadata.?labels[?'lease-handoff.io/election'].orValue('observe') == 'observe'
  validations:
    - expression: size(variables.unknown_labels) == 0 || variables.mode.orValue('') == 'disabled'
      messageExpression: >-
        'A label or annotation cannot be read; nothing is done for this pod (the label ' + variables.unknown_labels[0] + ' is unknown' + (
        variables.unknown_labels[0].lowerAscii().matches('[/.]((leader.?)?e[lect]{3,5}[ion]{0,4}s?)$') ? '; did you mean the label lease-handoff.io/election?' :
        variables.unknown_labels[0].lowerAscii().matches('[/.](l[ocks]{2,5}|leases?)$') ? '; did you mean the annotation lease-handoff.io/locks?' :
        variables.unknown_labels[0].lowerAscii().matches('[/.](co[ntaier]{5,8}(s|.?name)?)$') ? '; did you mean the annotation lease-handoff.io/container?' :
        variables.unknown_labels[0].lowerAscii().matches('[/.]((on.?)?c[rash]{3,5})$') ? '; did you mean the annotation lease-handoff.io/on-crash?' :
        variables.unknown_labels[0].lowerAscii().matches('[/.](c[learn]{3,5})$') ? '; did you mean the annotation lease-handoff.io/clear?' :
        variables.unknown_labels[0].lowerAscii().matches('[/.](w[ait]{2,4}(s|.?(for|time|sec).*)?)$') ? '; did you mean the annotation lease-handoff.io/wait?' :
        variables.unknown_labels[0].lowerAscii().matches('[/.]((acts?.?)?out.?side.*)$') ? '; did you mean the annotation lease-handoff.io/acts-outside-api?' :
        '') + ') [invalid-annotation]'
    - expression: size(variables.unknown_annotations) == 0 || variables.mode.orValue('') == 'disabled'
      messageExpression: >-
        'A label or annotation cannot be read; nothing is done for this pod (the annotation ' + variables.unknown_annotations[0] + ' is unknown' + (
        variables.unknown_annotations[0].lowerAscii().matches('[/.]((leader.?)?e[lect]{3,5}[ion]{0,4}s?)$') ? '; did you mean the label lease-handoff.io/election?' :
        variables.unknown_annotations[0].lowerAscii().matches('[/.](l[ocks]{2,5}|leases?)$') ? '; did you mean the annotation lease-handoff.io/locks?' :
        variables.unknown_annotations[0].lowerAscii().matches('[/.](co[ntaier]{5,8}(s|.?name)?)$') ? '; did you mean the annotation lease-handoff.io/container?' :
        variables.unknown_annotations[0].lowerAscii().matches('[/.]((on.?)?c[rash]{3,5})$') ? '; did you mean the annotation lease-handoff.io/on-crash?' :
        variables.unknown_annotations[0].lowerAscii().matches('[/.](c[learn]{3,5})$') ? '; did you mean the annotation lease-handoff.io/clear?' :
        variables.unknown_annotations[0].lowerAscii().matches('[/.](w[ait]{2,4}(s|.?(for|time|sec).*)?)$') ? '; did you mean the annotation lease-handoff.io/wait?' :
        variables.unknown_annotations[0].lowerAscii().matches('[/.]((acts?.?)?out.?side.*)$') ? '; did you mean the annotation lease-handoff.io/acts-outside-api?' :
        '') + ') [invalid-annotation]'
    - expression: variables.mode.orValue('observe') in ['enabled', 'pre-stop', 'after-exit', 'observe', 'disabled']
      messageExpression: >-
        'lease-handoff.io/election must be enabled, pre-stop, after-exit, observe or disabled; nothing is done for this pod (it is "'
        + variables.mode.value() + '"' + (
        variables.mode.value().lowerAscii().matches('^af|^post|exit$') ? '; did you mean after-exit?' :
        variables.mode.value().lowerAscii().matches('^pre|^p.{1,3}stop$') ? '; did you mean pre-stop?' :
        variables.mode.value().lowerAscii().matches('^ob|serve$') ? '; did you mean observe?' :
        variables.mode.value().lowerAscii().matches('^dis|^(off|false|no|none)$') ? '; did you mean disabled?' :
        variables.mode.value().lowerAscii().matches('^en|^(on|true|yes|auto)$') ? '; did you mean enabled?' :
        '') + ') [unknown-mode]'
---
# Source: lease-handoff/templates/fence.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lease-handoff-fence
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: lease-handoff-fence
  validationActions: [Deny]
  paramRef:
    selector:
      matchExpressions:
      - key: lease-handoff.io/idle
        operator: DoesNotExist
    parameterNotFoundAction: Allow
---
# Source: lease-handoff/templates/fence.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lease-handoff-fence-backup
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: lease-handoff-fence-backup
  validationActions: [Deny]
  paramRef:
    selector:
      matchExpressions:
      - key: lease-handoff.io/idle
        operator: DoesNotExist
      matchLabels:
        kubernetes.io/metadata.name: lease-handoff
    parameterNotFoundAction: Allow

---
# Source: lease-handoff/templates/gate.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lease-handoff-gate
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: lease-handoff-gate
  validationActions: [Deny]

---
# Source: lease-handoff/templates/hints.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lease-handoff-workload-hints
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: lease-handoff-workload-hints
  validationActions: [Warn]
---
# Source: lease-handoff/templates/hints.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lease-handoff-pod-hints
  labels:
    app.kubernetes.io/name: lease-handoff
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: lease-handoff-pod-hints
  validationActions: [Warn]
