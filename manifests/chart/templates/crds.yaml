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
                  description: How the pod is enrolled, such as pre-stop, after-exit or observe.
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
