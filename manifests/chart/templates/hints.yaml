{{- /*
Warnings for whoever mistypes or misplaces the label, at the moment they apply it. These policies only warn. The
webhook sees a pod's creation, but its warning then goes to the workload's controller, which nobody reads.
*/}}

{{- /* Takes root, name, and the lines of the policy's spec that differ. `mode` is the label's value on the pod. */}}
{{- define "lease-handoff.hint" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .name }}
  labels:
    {{- include "lease-handoff.labels" .root | nindent 4 }}
spec:
  failurePolicy: Ignore
  {{- include .spec .root | trim | nindent 2 }}
    - expression: variables.mode.orValue('observe') in ['pre-stop', 'after-exit', 'observe', 'disabled']
      messageExpression: >-
        'lease-handoff.io/election must be pre-stop, after-exit, observe or disabled; nothing is done for this pod (it is "'
        + variables.mode.value() + '"' + (
        {{- range include "lease-handoff.modeLookalikes" . | fromJsonArray }}
        variables.mode.value().lowerAscii().matches('{{ last . }}') ? '; did you mean {{ first . }}?' :
        {{- end }}
        '') + ') [unknown-mode]'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .name }}
  labels:
    {{- include "lease-handoff.labels" .root | nindent 4 }}
spec:
  policyName: {{ .name }}
  validationActions: [Warn]
{{- end }}

{{- define "lease-handoff.hint.scope" -}}
matchPolicy: Equivalent
namespaceSelector:
  {{- with .Values.namespaces }}
  matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
  {{- else }} {}
  {{- end }}
{{- end }}

{{- define "lease-handoff.hint.workloads" }}
{{- $own := "object.metadata.?labels[?'lease-handoff.io/election']" }}
{{- $template := "object.spec.?template.?metadata.?labels[?'lease-handoff.io/election']" }}
matchConstraints:
  {{- include "lease-handoff.hint.scope" . | nindent 2 }}
  # No selector sees the labels of a template.
  objectSelector: {}
  resourceRules:
    - apiGroups: [apps]
      apiVersions: [v1]
      resources: [deployments, statefulsets, daemonsets]
      operations: [CREATE, UPDATE]
      scope: Namespaced
matchConditions:
  - name: labelled
    expression: {{ printf "%s.hasValue() || %s.hasValue()" $own $template | quote }}
variables:
  - name: mode
    expression: {{ quote $template }}
validations:
  # Many charts put the same labels on both.
  - expression: {{ printf "!%s.hasValue() || %s == variables.mode" $own $own | quote }}
    message: lease-handoff.io/election has no effect on the workload itself. Put it on the pod template [label-misplaced]
  - expression: >-
      !object.metadata.?annotations[?'lease-handoff.io/wait'].hasValue()
      || object.spec.?template.?metadata.?annotations[?'lease-handoff.io/wait'].hasValue()
    message: lease-handoff.io/wait has no effect on the workload itself. Put it on the pod template [wait-misplaced]
{{- end }}

{{- define "lease-handoff.hint.pods" }}
matchConstraints:
  {{- include "lease-handoff.hint.scope" . | nindent 2 }}
  objectSelector:
    matchExpressions:
      - {key: lease-handoff.io/election, operator: Exists}
      - {key: lease-handoff.io/election, operator: NotIn, values: [pre-stop, after-exit, observe, disabled]}
  resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods]
      operations: [UPDATE]
      scope: Namespaced
variables:
  - name: mode
    expression: object.metadata.?labels[?'lease-handoff.io/election']
validations:
{{- end }}

{{- if .Values.preStop.enabled }}
{{- include "lease-handoff.hint" (dict "root" $ "name" "lease-handoff-workload-hints" "spec" "lease-handoff.hint.workloads") }}
{{- include "lease-handoff.hint" (dict "root" $ "name" "lease-handoff-pod-hints" "spec" "lease-handoff.hint.pods") }}
{{- end }}
