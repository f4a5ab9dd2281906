{{/* Takes (list metadata place), and gives CEL for the labels or annotations there that are meant for us, but unknown. */}}
{{- define "lease-handoff.unknownKeys" -}}
{{- $place := last . }}
{{- $known := list }}
{{- range include "lease-handoff.podKeys" . | fromYamlArray }}
  {{- if eq .place $place }}{{ $known = append $known .key }}{{ end }}
{{- end -}}
{{ first . }}.?{{ $place }}s.orValue({}).filter(k, k.lowerAscii().matches('{{ include "lease-handoff.ourKeys" . }}') && !(k in ['{{ join "', '" $known }}']))
{{- end }}
