{{/*
One entry for each target that needs the hook, by the rules of src/model/enrolment/target.ts. The API server tests
selectors before it converts the pod for a match condition, and a match condition cannot see a namespace's labels.
*/}}
{{- define "lease-handoff.targetWebhooks" }}
{{- range $i, $target := .Values.targets }}
{{- $named := include "lease-handoff.namedNamespace" . }}
{{- if and (include "lease-handoff.needsHook" .) (not (has $named (include "lease-handoff.sparedNamespaces" (list $ $.Release.Namespace) | fromJsonArray))) }}
{{- $name := "kubernetes.io/metadata.name" }}
{{- $where := list (dict "key" $name "operator" "In" "values" (list $named)) }}
{{- if not $named }}
  {{- $spared := list $.Release.Namespace "kube-system" "kube-public" "kube-node-lease" | uniq }}
  {{- $where = list (dict "key" $name "operator" "NotIn" "values" $spared) }}
  {{- with $.Values.namespaces }}{{ $where = append $where (dict "key" $name "operator" "In" "values" .) }}{{ end }}
{{- end }}
{{- $unlabelled := list (dict "key" "lease-handoff.io/election" "operator" "DoesNotExist") }}
- name: target-{{ $i }}.inject.lease-handoff.io
  {{- include "lease-handoff.podWebhook" $ | nindent 2 }}
  objectSelector: {{ include "lease-handoff.narrowed" (list .selector $unlabelled) }}
  namespaceSelector: {{ include "lease-handoff.narrowed" (list .namespaceSelector $where) }}
  {{- $condition := "!object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()" }}
  {{- if and .namespace (not $named) }}
    {{- $regex := printf "^%s$" (regexQuoteMeta .namespace | replace "\\*" ".*") }}
    {{- $condition = printf "%s && request.namespace.matches(%s)" $condition (toJson $regex) }}
  {{- end }}
  # One condition, since a hundred of these entries must fit into the annotation of `kubectl apply`.
  matchConditions:
    - name: selected
      expression: {{ toJson $condition }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes (list selector expressions), and gives a selector that requires both. Empty parts would show as drift. */}}
{{- define "lease-handoff.narrowed" -}}
{{- $selector := first . | default dict }}
{{- $both := dict "matchExpressions" (concat ($selector.matchExpressions | default list) (last .)) }}
{{- with $selector.matchLabels }}{{ $_ := set $both "matchLabels" . }}{{ end }}
{{- toJson $both }}
{{- end }}
