{{- if .Values.preStop.enabled }}
{{- /*
An offered Lease looks free while its old leader still works, and only this policy keeps others from taking it. It has
no parameter: all that it needs is on the Lease, so no API server can learn of an offer late.
*/ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lease-handoff-gate
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lease-handoff-gate
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
spec:
  policyName: lease-handoff-gate
  validationActions: [Deny]
{{- end }}
