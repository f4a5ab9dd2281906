{{- /*
Renders nothing. Helm would adopt an object that is still being deleted, and report success. When the object then goes,
the install lacks a CRD, its account or a policy, and never works. `lookup` finds nothing under `helm template`.
*/}}
{{- $objects := list (list "v1" "ServiceAccount" .Release.Namespace "lease-handoff") }}
{{- range list "leaders" "fences" "handoverhistories" "stepdowns" }}
  {{- $objects = append $objects (list "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (printf "%s.lease-handoff.io" .)) }}
{{- end }}
{{- if .Values.preStop.enabled }}
  {{- range include "lease-handoff.hasFence" . | empty | ternary (list "gate") (list "fence" "fence-backup" "gate") }}
    {{- $objects = append $objects (list "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" (printf "lease-handoff-%s" .)) }}
  {{- end }}
{{- end }}
{{- range $objects }}
  {{- if dig "metadata" "deletionTimestamp" "" (lookup (index . 0) (index . 1) (index . 2) (index . 3)) }}
    {{- fail (printf "the %s %s is still being deleted: run \"lease-handoff uninstall\", which waits for that, and then install again" (index . 1) (index . 3)) }}
  {{- end }}
{{- end }}
