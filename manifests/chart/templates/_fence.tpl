{{/*
A policy that fences, and its binding. Takes root, name, paramKind and paramName; the expressions isFenced and
locks, which read the caller's entry from the parameter; and a suffix for the messages.
*/}}
{{- define "lease-handoff.fencePolicy" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .name }}
  labels:
    {{- include "lease-handoff.labels" .root | nindent 4 }}
spec:
  # This policy sees every write in the cluster, so it must never refuse one by mistake. The price is that an
  # expression that errors lets a fenced pod through: reach every field that can be absent with `?`.
  failurePolicy: Ignore
  paramKind:
    apiVersion: {{ .paramKind.apiVersion }}
    kind: {{ .paramKind.kind }}
  matchConstraints:
    # Defaults are spelled out, because Argo CD would show them as drift.
    matchPolicy: Equivalent
    namespaceSelector: {}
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
        {{ .isFenced }}
  variables:
    - name: locks
      expression: >-
        {{ .locks }}
    - name: freesOwnLock
      expression: >-
        request.operation == 'UPDATE'
        && request.resource.group == 'coordination.k8s.io' && request.resource.resource == 'leases'
        && object.?spec.?holderIdentity.orValue('') == ''
        && (request.namespace + '/' + request.name + '=' + oldObject.?spec.?holderIdentity.orValue('')) in variables.locks
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
  validations:
    # All that a fenced pod may do is to free a Lease of its entry that still names it.
    - expression: variables.freesOwnLock
      reason: Forbidden
      message: this pod is being deleted and has handed over its leadership{{ .suffix }}
    # A rule of its own, so that an error in it cannot open the one above. The times are left free, because
    # each library's release sets them in its own way.
    - expression: >-
        !variables.freesOwnLock || (
        object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        && object.?spec.?strategy == oldObject.spec.?strategy
        && object.?spec.?preferredHolder == oldObject.spec.?preferredHolder
        && object.?spec.?leaseDurationSeconds.orValue(1) <= oldObject.spec.?leaseDurationSeconds.orValue(1)
        && variables.annotations.all(key, variables.oldAnnotations[?key] == variables.annotations[?key])
        && variables.oldAnnotations.all(key, key in variables.annotations || key == 'lease-handoff.io/leaving'))
      reason: Forbidden
      message: this pod has handed over its leadership, and its release may change nothing else on the Lease{{ .suffix }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .name }}
  labels:
    {{- include "lease-handoff.labels" .root | nindent 4 }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
  paramRef:
    name: {{ quote .paramName }}
    parameterNotFoundAction: Allow
{{- end }}
