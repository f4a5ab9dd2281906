{{/*
A policy that fences, and its binding. Takes root, name, paramKind and paramRef; the expressions isFenced and
locks, which read the caller's entry from the parameter, and optionally isProven; and a suffix for the messages.
*/}}
{{- define "lease-handoff.fencePolicy" }}
{{- $record := "control-plane.alpha.kubernetes.io/leader" }}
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
        {{ .isFenced }}
  variables:
    - name: locks
      expression: >-
        {{ .locks }}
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
      expression: variables.annotations[?'{{ $record }}'].orValue('')
    - name: oldRecord
      expression: variables.oldAnnotations[?'{{ $record }}'].orValue('')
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
    {{- with .isProven }}
    # A shim takes a 403 for proof, and releases. So until every API server has this entry, the refusal is a 422.
    # The first rule that fails gives the answer.
    - expression: >-
        {{ . }} || variables.freesOwnLease || variables.freesOwnRecord
      reason: Invalid
      message: this pod is being deleted and is handing over its leadership
    {{- end }}
    # All that a fenced pod may do is to free a lock that still names it.
    - expression: variables.freesOwnLease || variables.freesOwnRecord
      reason: Forbidden
      message: this pod is being deleted and has handed over its leadership{{ .suffix }}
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
      message: this pod has handed over its leadership, and its release may change nothing else on the Lease{{ .suffix }}
    - expression: >-
        !variables.freesOwnRecord || (
        variables.keepsOwners
        && variables.labels == variables.oldLabels
        && object.?data == oldObject.?data && object.?binaryData == oldObject.?binaryData
        && object.?immutable == oldObject.?immutable && object.?subsets == oldObject.?subsets
        && size(variables.annotations) == size(variables.oldAnnotations)
        && variables.annotations.all(key, key == '{{ $record }}' || variables.oldAnnotations[?key] == variables.annotations[?key]))
      reason: Forbidden
      message: this pod has handed over its leadership, and its release may change nothing but the lock's record{{ .suffix }}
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
    {{- toYaml .paramRef | nindent 4 }}
    parameterNotFoundAction: Allow
{{- end }}
