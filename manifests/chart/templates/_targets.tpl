{{/* Takes a target. Not empty if it has pre-stop or wait. */}}
{{- define "lease-handoff.needsHook" -}}
{{ if or (eq .election "pre-stop") (hasKey . "wait") }}true{{ end }}
{{- end }}

{{/* Takes a target. The one namespace that it names, or nothing for a pattern or a selector. */}}
{{- define "lease-handoff.namedNamespace" -}}
{{ with .namespace }}{{ if not (contains "*" .) }}{{ . }}{{ end }}{{ end }}
{{- end }}

{{/* Not empty if a target has a namespaceSelector. */}}
{{- define "lease-handoff.selectsNamespaces" -}}
{{ range .Values.targets }}{{ if .namespaceSelector }}true{{ end }}{{ end }}
{{- end }}

{{/* Takes a selector. Not empty unless it selects an object without labels. */}}
{{- define "lease-handoff.requiresLabel" -}}
{{ if .matchLabels }}true{{ end }}{{ range .matchExpressions }}{{ if has .operator (list "In" "Exists") }}true{{ end }}{{ end }}
{{- end }}

{{/*
Takes a target that the schema has passed, and gives `.key: sentence` for each mistake that the schema cannot put in
words. src/model/config/schema.ts has the same rules, but it reads a target only once its webhook entry is in force.
*/}}
{{- define "lease-handoff.targetMistakes" }}
  {{- $isWide := empty (include "lease-handoff.namedNamespace" .) }}
  {{- $needsHook := include "lease-handoff.needsHook" . }}
  {{- if eq (hasKey . "namespace") (hasKey . "namespaceSelector") }}
.namespace: a target needs either namespace, as a name or a pattern such as team-*, or namespaceSelector
  {{- else if and (hasKey . "namespaceSelector") (not (or (.namespaceSelector).matchLabels (.namespaceSelector).matchExpressions)) }}
.namespaceSelector: is empty; for all namespaces, write namespace: '*'
  {{- end }}
  {{- if and (or $isWide $needsHook) (not (include "lease-handoff.requiresLabel" .selector)) }}
.selector: must require a label, or the target would take in every pod
  {{- end }}
  {{- if hasKey . "wait" }}
    {{- $seconds := addf (regexFind "[0-9]+m" .wait | trimSuffix "m" | float64 | mulf 60) (regexFind "[0-9]+s" .wait | trimSuffix "s" | float64) }}
    {{- if or (not (regexMatch "^([0-9]+m)?([0-9]+s)?$" .wait)) (lt $seconds 1.0) (gt $seconds 600.0) }}
.wait: must be from 1s to 10m, such as 90s or 1m30s
    {{- else if eq .election "observe" }}
.wait: needs election: after-exit or pre-stop
    {{- end }}
  {{- end }}
  {{- if and .static (not .locks) }}
.locks: a static target must name its locks
  {{- end }}
  {{- if and .static $isWide }}
.namespace: a static target must name one namespace
  {{- end }}
  {{- if and .static $needsHook }}
.static: a static pod cannot get the hook, which pre-stop and wait need
  {{- end }}
{{- end }}
