{{/* Takes a target. Not empty if it has pre-stop or wait. */}}
{{- define "lease-handoff.needsHook" -}}
{{ if or (eq (toString .election) "pre-stop") (hasKey . "wait") }}true{{ end }}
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

{{/* Takes a target. Gives `.key: sentence` for each mistake, by the rules of src/model/config/schema.ts. */}}
{{- define "lease-handoff.targetMistakes" }}
  {{- $keys := list "name" "namespace" "namespaceSelector" "selector" "election" "wait" "static" "locks" "container" "onCrash" "clear" "actsOutsideApi" }}
  {{- range keys . | sortAlpha }}
    {{- if not (has . $keys) }}
.{{ . }}: a target has no such key; it has {{ join ", " $keys }}
    {{- end }}
  {{- end }}
  {{- $isWide := empty (include "lease-handoff.namedNamespace" .) }}
  {{- $needsHook := include "lease-handoff.needsHook" . }}
  {{- if or (eq (hasKey . "namespace") (hasKey . "namespaceSelector")) (and (hasKey . "namespace") (not .namespace)) }}
.namespace: a target needs either namespace, as a name or a pattern such as team-*, or namespaceSelector
  {{- else if and (hasKey . "namespaceSelector") (not (or (.namespaceSelector).matchLabels (.namespaceSelector).matchExpressions)) }}
.namespaceSelector: is empty; for all namespaces, write namespace: '*'
  {{- end }}
  {{- range $field := list "namespaceSelector" "selector" }}
    {{- range without (get $ $field | default dict | keys) "matchLabels" "matchExpressions" | sortAlpha }}
.{{ $field }}.{{ . }}: a selector has only matchLabels and matchExpressions; put labels under matchLabels
    {{- end }}
  {{- end }}
  {{- if not (kindIs "map" .selector) }}
.selector: a target needs one, such as {matchLabels: {app.kubernetes.io/name: my-operator}}
  {{- else if and (or $isWide $needsHook) (not (include "lease-handoff.requiresLabel" .selector)) }}
.selector: must require a label, or the target would take in every pod
  {{- end }}
  {{- if not (has .election (list "pre-stop" "after-exit" "observe")) }}
    {{- $nearest := "" }}
    {{- range include "lease-handoff.modeLookalikes" . | fromJsonArray | initial }}
      {{- if regexMatch (last .) (toString $.election | lower) }}{{ $nearest = $nearest | default (first .) }}{{ end }}
    {{- end }}
.election: must be pre-stop, after-exit or observe{{ with .election }}, not {{ toJson . }}{{ end }}{{ with $nearest }}; did you mean {{ . }}?{{ end }}
  {{- end }}
  {{- if hasKey . "wait" }}
    {{- $wait := toString .wait }}
    {{- $seconds := addf (regexFind "[0-9]+m" $wait | trimSuffix "m" | float64 | mulf 60) (regexFind "[0-9]+s" $wait | trimSuffix "s" | float64) }}
    {{- if or (not (regexMatch "^([0-9]+m)?([0-9]+s)?$" $wait)) (lt $seconds 1.0) (gt $seconds 600.0) }}
.wait: must be from 1s to 10m, such as 90s or 1m30s
    {{- else if eq (toString .election) "observe" }}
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

{{/* The table of src/model/enrolment/nearest-mode.ts. */}}
{{- define "lease-handoff.modeLookalikes" -}}
[["after-exit", "^af|^post|exit$"], ["pre-stop", "^pre|^p.{1,3}stop$"], ["observe", "^ob|serve$"], ["disabled", "^dis|^(off|false|no|none)$"]]
{{- end }}
