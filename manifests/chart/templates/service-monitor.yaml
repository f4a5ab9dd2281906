{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: lease-handoff
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "lease-handoff.labelsWith" (list $ .labels) | nindent 4 }}
spec:
  # The job takes the Service's name, which the alerts and the dashboard select.
  selector:
    matchLabels:
      {{- include "lease-handoff.selector" $ | nindent 6 }}
  endpoints:
    - port: metrics
      path: /metrics
      interval: {{ .interval | quote }}
{{- end }}
{{- end }}
