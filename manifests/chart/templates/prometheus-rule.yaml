{{- with .Values.metrics.prometheusRule }}
{{- if .enabled }}
{{- $group := ($.Files.Get "files/alerts.yaml" | fromYaml).groups | first }}
{{- $runbooks := .runbookUrl }}
{{- $rules := list }}
{{- $unused := list }}
{{- if not (include "lease-handoff.hasFence" $) }}{{ $unused = list "LeaseHandoffFenceMissing" "LeaseHandoffFenceBackupMissing" }}{{ end }}
{{- if not $.Values.preStop.enabled }}{{ $unused = concat $unused (list "LeaseHandoffGateMissing" "LeaseHandoffPodsMissedInjection") }}{{ end }}
{{- range $group.rules }}
  {{- $_ := set .annotations "runbook_url" (printf "%s#%s" $runbooks (lower .alert)) }}
  {{- if not (has .alert $unused) }}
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
