{{- if .Values.preStop.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "lease-handoff.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: inject.lease-handoff.io
    {{- include "lease-handoff.webhookClient" (list . "/mutate") | nindent 4 }}
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    sideEffects: None
    # A later webhook may add a container or a hook, which changes where ours belongs.
    reinvocationPolicy: IfNeeded
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    # pre-stop, and any value that is no mode, so that its author is warned.
    objectSelector:
      matchExpressions:
        - key: lease-handoff.io/election
          operator: Exists
        - key: lease-handoff.io/election
          operator: NotIn
          values: [after-exit, observe, disabled]
    namespaceSelector:
      matchExpressions:
        # A webhook that sees its own pods can hold up its own recovery.
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [{{ .Release.Namespace | quote }}]
        {{- with .Values.namespaces }}
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ toJson . }}
        {{- end }}
{{- end }}
