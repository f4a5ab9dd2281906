{{/* Takes a target. Not empty if it has pre-stop or waits. A static pod cannot wait, so `enabled` does not there. */}}
{{- define "lease-handoff.needsHook" -}}
{{ if or (eq .election "pre-stop") (hasKey . "wait") (and (eq .election "enabled") (not .static)) }}true{{ end }}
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
  {{- $requiresLabel := include "lease-handoff.requiresLabel" (.selector | default dict) }}
  {{- if and $needsHook (not $requiresLabel) }}
.selector: must require a label, or every pod would get the hook; after-exit and observe need none
  {{- else if and $isWide (not $requiresLabel) (.selector).matchExpressions }}
.selector: must require a label; to take in every pod, leave it out
  {{- end }}
  {{- if hasKey . "wait" }}
    {{- $seconds := addf (regexFind "[0-9]+m" .wait | trimSuffix "m" | float64 | mulf 60) (regexFind "[0-9]+s" .wait | trimSuffix "s" | float64) }}
    {{- if or (not (regexMatch "^([0-9]+m)?([0-9]+s)?$" .wait)) (lt $seconds 1.0) (gt $seconds 600.0) }}
.wait: must be from 1s to 10m, such as 90s or 1m30s
    {{- else if eq .election "observe" }}
.wait: needs election: enabled, after-exit or pre-stop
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
