{{- if .Values.preStop.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "lease-handoff.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: inject.lease-handoff.io
    {{- include "lease-handoff.podWebhook" . | nindent 4 }}
    # enabled, pre-stop, after-exit, and any value that is no mode, so that its author is warned.
    objectSelector:
      matchExpressions:
        - key: lease-handoff.io/election
          operator: Exists
        - key: lease-handoff.io/election
          operator: NotIn
          values: [observe, disabled]
    # An after-exit pod is sent only to wait, or to be warned of an unknown key. A selector can see neither.
    matchConditions:
      - name: needs-the-hook
        expression: >-
          object.metadata.?labels[?'lease-handoff.io/election'].orValue('') != 'after-exit' ||
          object.metadata.?annotations[?'lease-handoff.io/wait'].hasValue() ||
          size({{ include "lease-handoff.unknownKeys" (list "object.metadata" "label") }}) > 0 ||
          size({{ include "lease-handoff.unknownKeys" (list "object.metadata" "annotation") }}) > 0
    namespaceSelector:
      matchExpressions:
        # A webhook that sees its own pods can hold up its own recovery.
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ include "lease-handoff.sparedNamespaces" (list . .Release.Namespace) }}
        {{- with .Values.namespaces }}
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ toJson . }}
        {{- end }}
  {{- include "lease-handoff.leaseWebhooks" . | trim | nindent 2 }}
  {{- with include "lease-handoff.targetWebhooks" . }}{{ trim . | nindent 2 }}{{ end }}
{{- end }}
