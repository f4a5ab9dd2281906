{{/* A role and its binding. Takes root, name, subject and rules; with `namespace` it is a Role there, else a ClusterRole. */}}
{{- define "lease-handoff.grant" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "lease-handoff.grantMetadata" . | nindent 2 }}
rules:
  {{- range .rules }}
  - apiGroups: [{{ quote .group }}]
    resources: {{ toJson .resources }}
    {{- with .names }}
    resourceNames: {{ toJson . }}
    {{- end }}
    verbs: [{{ join ", " .verbs }}]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "lease-handoff.grantMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  {{- if eq .subject "everyone" }}
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:serviceaccounts
  {{- else }}
  - kind: ServiceAccount
    namespace: {{ .root.Release.Namespace | quote }}
    name: lease-handoff{{ if eq .subject "proof" }}-proof{{ end }}
  {{- end }}
{{- end }}

{{- define "lease-handoff.grantMetadata" -}}
name: {{ .name }}
{{- with .namespace }}
namespace: {{ quote . }}
{{- end }}
labels:
  {{- include "lease-handoff.labels" .root | nindent 2 }}
{{- end }}
