{{- if include "lease-handoff.hasStaticTarget" . }}
# Refuses nothing. Only admission tells who deleted a mirror pod, and only its node's word counts.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "lease-handoff.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- range $i, $target := .Values.targets }}
  {{- if .static }}
  - name: target-{{ $i }}.lease-handoff.io
    {{- include "lease-handoff.webhookClient" (list $ "/observe-delete") | nindent 4 }}
    # No shutdown is held up for longer.
    timeoutSeconds: 2
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [DELETE]
        scope: Namespaced
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .namespace | quote }}
    objectSelector: {{ toJson (.selector | default dict) }}
    matchConditions:
      - name: mirror-pod
        expression: oldObject.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()
  {{- end }}
  {{- end }}
{{- end }}
