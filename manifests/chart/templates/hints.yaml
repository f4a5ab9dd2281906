{{- /*
Warnings for whoever mistypes or misplaces a key, at the moment they apply it. These policies only warn. The
webhook sees a pod's creation, but its warning then goes to the workload's controller, which nobody reads.
*/}}

{{- /* Takes root, name, the path of the pod's metadata, and the lines of the policy's spec that differ. */}}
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
  variables:
    - name: mode
      expression: {{ .metadata }}.?labels[?'lease-handoff.io/election']
    {{- range list "label" "annotation" }}
    - name: unknown_{{ . }}s
      expression: {{ include "lease-handoff.unknownKeys" (list $.metadata .) | quote }}
    {{- end }}
  {{- include .spec .root | trim | nindent 2 }}
    {{- range $place := list "label" "annotation" }}
    {{- $keys := printf "variables.unknown_%ss" $place }}
    - expression: size({{ $keys }}) == 0 || variables.mode.orValue('') == 'disabled'
      messageExpression: >-
        'A label or annotation cannot be read; nothing is done for this pod (the {{ $place }} ' + {{ $keys }}[0] + ' is unknown' + (
        {{- range include "lease-handoff.podKeys" . | fromYamlArray }}
        {{- if .like }}
        {{ $keys }}[0].lowerAscii().matches('[/.]({{ .like }})$') ? '; did you mean the {{ .place }} {{ .key }}?' :
        {{- end }}
        {{- end }}
        '') + ') [invalid-annotation]'
    {{- end }}
    - expression: variables.mode.orValue('observe') in ['enabled', 'pre-stop', 'after-exit', 'observe', 'disabled']
      messageExpression: >-
        'lease-handoff.io/election must be enabled, pre-stop, after-exit, observe or disabled; nothing is done for this pod (it is "'
        + variables.mode.value() + '"' + (
        {{- range include "lease-handoff.modeLookalikes" . | fromYamlArray }}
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
validations:
  # Many charts put the same labels on both.
  - expression: {{ printf "!%s.hasValue() || %s == variables.mode" $own $own | quote }}
    message: lease-handoff.io/election has no effect on the workload itself. Put it on the pod template [label-misplaced]
  - expression: >-
      !object.metadata.?annotations[?'lease-handoff.io/wait'].hasValue()
      || object.spec.?template.?metadata.?annotations[?'lease-handoff.io/wait'].hasValue()
    message: lease-handoff.io/wait has no effect on the workload itself. Put it on the pod template [wait-misplaced]
  {{- $others := list }}
  {{- range include "lease-handoff.podKeys" . | fromYamlArray }}
    {{- if and .like (eq .place "annotation") (ne .key "lease-handoff.io/wait") }}{{ $others = append $others .key }}{{ end }}
  {{- end }}
  {{- $misplaced := printf "['%s'].filter(k, object.metadata.?annotations[?k].hasValue() && !object.spec.?template.?metadata.?annotations[?k].hasValue())" (join "', '" $others) }}
  - expression: size({{ $misplaced }}) == 0
    messageExpression: >-
      'An annotation has no effect on the workload itself. Put it on the pod template ('
      + {{ $misplaced }}.join(', ')
      + ') [annotation-misplaced]'
  {{- $wait := "object.spec.?template.?metadata.?annotations[?'lease-handoff.io/wait']" }}
  # The most common bad value. The webhook knows the others.
  - expression: >-
      !{{ $wait }}.orValue('').matches('^([1-9][0-9]?|[1-5][0-9][0-9]|600)$')
    messageExpression: >-
      'lease-handoff.io/wait must be from 1s to 10m, such as 90s or 1m30s; the pod will not wait for a successor (it is "'
      + {{ $wait }}.value() + '"; did you mean '
      + {{ $wait }}.value() + 's?) [invalid-wait]'
{{- end }}

{{- define "lease-handoff.hint.pods" }}
matchConstraints:
  {{- include "lease-handoff.hint.scope" . | nindent 2 }}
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
{{- end }}

{{- if .Values.preStop.enabled }}
{{- include "lease-handoff.hint" (dict "root" $ "name" "lease-handoff-workload-hints" "metadata" "object.spec.?template.?metadata" "spec" "lease-handoff.hint.workloads") }}
{{- include "lease-handoff.hint" (dict "root" $ "name" "lease-handoff-pod-hints" "metadata" "object.metadata" "spec" "lease-handoff.hint.pods") }}
{{- end }}
