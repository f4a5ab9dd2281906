apiVersion: v1
kind: ConfigMap
metadata:
  name: lease-handoff
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "lease-handoff.config" . | nindent 4 }}
