{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lease-handoff
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  # A broken install must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "lease-handoff.selector" . | nindent 6 }}
{{- end }}
