{{/* The table of src/model/enrolment/keys.ts. */}}
{{- define "lease-handoff.podKeys" -}}
- {key: lease-handoff.io/election, place: label, like: '(leader.?)?e[lect]{3,5}[ion]{0,4}s?'}
- {key: lease-handoff.io/locks, place: annotation, like: 'l[ocks]{2,5}|leases?'}
- {key: lease-handoff.io/container, place: annotation, like: 'co[ntaier]{5,8}(s|.?name)?'}
- {key: lease-handoff.io/on-crash, place: annotation, like: '(on.?)?c[rash]{3,5}'}
- {key: lease-handoff.io/clear, place: annotation, like: 'c[learn]{3,5}'}
- {key: lease-handoff.io/wait, place: annotation, like: 'w[ait]{2,4}(s|.?(for|time|sec).*)?'}
- {key: lease-handoff.io/acts-outside-api, place: annotation, like: '(acts?.?)?out.?side.*'}
- {key: lease-handoff.io/woken, place: annotation}
{{- end }}

{{/* Takes (list metadata place), and gives CEL for the labels or annotations there that are meant for us, but unknown. */}}
{{- define "lease-handoff.unknownKeys" -}}
{{- $place := last . }}
{{- $known := list }}
{{- $names := list }}
{{- range include "lease-handoff.podKeys" . | fromYamlArray }}
  {{- if eq .place $place }}{{ $known = append $known .key }}{{ end }}
  {{- with .like }}{{ $names = append $names . }}{{ end }}
{{- end }}
{{- $nearPrefix := "l[eas]{3,5}[-_.]?h[and]{2,4}[-_.]?(of{1,3}|over)([-.](k8s[.])?[a-z]{1,3})?[/.]" }}
{{- $ours := printf "^(lease-handoff[.]io/|%s(%s)$)" $nearPrefix (join "|" $names) -}}
{{ first . }}.?{{ $place }}s.orValue({}).filter(k, k.lowerAscii().matches('{{ $ours }}') && !(k in ['{{ join "', '" $known }}']))
{{- end }}
