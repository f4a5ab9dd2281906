{{- /* The roles stand in src/model/config/roles.ts, which explains their fields and gives the reasons. */ -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lease-handoff
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
# The Deployment asks for the token itself.
automountServiceAccountToken: false

{{- /* The namespace "" stands for all. */}}
{{- $places := dict
  "" (list "")
  "install" (list .Release.Namespace)
  "namespaces" (.Values.namespaces | default (list "") | uniq)
  "heartbeats" (or (empty .Values.namespaces) (has "kube-node-lease" .Values.namespaces) | ternary list (list "kube-node-lease"))
  "configMapLocks" (.Values.configMapLocks | default list | uniq)
  "endpointsLocks" (.Values.endpointsLocks | default list | uniq) }}
{{- $features := dict
  "" true
  "preStop" .Values.preStop.enabled
  "fence" (include "lease-handoff.hasFence" .)
  "replacePods" (and .Values.preStop.enabled (include "lease-handoff.replacesPods" .))
  "namespaceSelector" (include "lease-handoff.selectsNamespaces" .) }}

{{- range $role := include "lease-handoff.roles" . | fromYamlArray }}
  {{- if get $features (get $role "when") }}
    {{- $rules := list }}
    {{- range $role.rules }}
      {{- if get $features (get . "when") }}
        {{- if kindIs "string" .names }}{{ $_ := set . "names" (get $places .names | compact) }}{{ end }}
        {{- $rules = append $rules . }}
      {{- end }}
    {{- end }}
    {{- range get $places (get $role "place") }}
      {{- include "lease-handoff.grant" (dict "root" $ "name" $role.name "subject" $role.subject "namespace" . "rules" $rules) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- range $i, $wake := .Values.wake }}
  {{- $rule := dict
    "group" (regexFind "^.*/" .apiVersion | trimSuffix "/")
    "resources" (list .resource)
    "verbs" (include "lease-handoff.wakeVerbs" . | fromJsonArray) }}
  {{- include "lease-handoff.grant" (dict "root" $ "name" (printf "lease-handoff-wake-%d" $i) "subject" "controller" "namespace" .namespace "rules" (list $rule)) }}
{{- end }}

{{- if include "lease-handoff.hasFence" . }}
---
# No pod runs as this account. The controller impersonates it, with a fenced pod's UID, to see a write refused.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lease-handoff-proof
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
# The object of those writes, which are dry runs. Nothing reads it, and it can hold no data.
apiVersion: v1
kind: ConfigMap
metadata:
  name: lease-handoff-proof
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
immutable: true
{{- end }}
