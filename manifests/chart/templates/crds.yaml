{{- /*
Templates, because Helm never upgrades what is in crds/. Two releases write these objects during an upgrade or
a rollback, so the schemas have no enum and keep fields that they do not know.
*/ -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: leaders.lease-handoff.io
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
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
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fences.lease-handoff.io
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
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
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: handoverhistories.lease-handoff.io
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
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
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stepdowns.lease-handoff.io
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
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
