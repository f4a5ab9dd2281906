{{- with .Values.metrics.prometheusRule }}
{{- if .enabled }}
{{- $group := ($.Files.Get "files/alerts.yaml" | fromYaml).groups | first }}
{{- $runbooks := .runbookUrl }}
{{- $rules := list }}
{{- range $group.rules }}
  {{- $_ := set .annotations "runbook_url" (printf "%s#%s" $runbooks (lower .alert)) }}
  {{- if or $.Values.preStop.enabled (not (has .alert (list "LeaseHandoffFenceMissing" "LeaseHandoffFenceBackupMissing" "LeaseHandoffGateMissing" "LeaseHandoffPodsMissedInjection"))) }}
    {{- $rules = append $rules . }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: lease-handoff
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "lease-handoff.labelsWith" (list $ .labels) | nindent 4 }}
spec:
  groups:
    - name: {{ $group.name }}
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
{{- end }}
