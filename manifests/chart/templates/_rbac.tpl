{{/*
A role and its binding. Takes root, name and rules; with `namespace` it is a Role there, else a ClusterRole.
It is granted to the controller, or to `group`, or to `account` in the install's namespace.
*/}}
{{- define "lease-handoff.grant" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "lease-handoff.grantMetadata" . | nindent 2 }}
rules:
  {{- .rules | trim | nindent 2 }}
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
  {{- if .group }}
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: {{ .group }}
  {{- else }}
  - kind: ServiceAccount
    namespace: {{ .root.Release.Namespace | quote }}
    name: {{ .account | default "lease-handoff" }}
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
