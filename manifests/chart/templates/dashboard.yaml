{{- with .Values.metrics.dashboard }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: lease-handoff-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "lease-handoff.labelsWith" (list $ .labels) | nindent 4 }}
data:
  lease-handoff.json: |
    {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
