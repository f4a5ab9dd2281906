{{/* Only the certificates of tls.caBundle: the API server would skip one that follows a byte order mark. */}}
{{- define "lease-handoff.caBundle" -}}
{{- $pem := .Values.tls.caBundle | default "" | replace "\r" "" }}
{{- range regexFindAll "(?s)-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----" $pem -1 }}{{ println . }}{{ end }}
{{- end }}

{{- define "lease-handoff.webhookMetadata" -}}
name: lease-handoff
labels:
  {{- include "lease-handoff.labels" . | nindent 2 }}
annotations:
  # AKS would add to the selectors: kube-system would get no hook, and the next upgrade would meet a conflict.
  admissions.enforcer/disabled: "true"
{{- if .Values.tls.certManager }}
  cert-manager.io/inject-ca-from: {{ printf "%s/lease-handoff" .Release.Namespace | quote }}
{{- end }}
{{- end }}

{{/* Takes (list $ path). Under cert-manager there is no caBundle, which each sync would otherwise reset. */}}
{{- define "lease-handoff.webhookClient" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
failurePolicy: Ignore
clientConfig:
  service:
    namespace: {{ $root.Release.Namespace | quote }}
    name: lease-handoff
    port: 443
    path: {{ last . }}
  {{- if not $root.Values.tls.certManager }}
  caBundle: {{ include "lease-handoff.caBundle" $root | b64enc }}
  {{- end }}
{{- end }}

{{/* What all entries that inject a pod have in common. */}}
{{- define "lease-handoff.podWebhook" -}}
{{ include "lease-handoff.webhookClient" (list . "/mutate") }}
timeoutSeconds: {{ min .Values.webhook.timeoutSeconds 15 }}
# It counts an owner's requests, to notice that its pods are refused.
sideEffects: NoneOnDryRun
# A later webhook may add a container or a hook, which changes where ours belongs.
reinvocationPolicy: IfNeeded
rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [pods]
    operations: [CREATE]
    scope: Namespaced
{{- end }}

{{/* Takes (list $ namespace), and gives as JSON the namespaces that an entry leaves out, beginning with that one. */}}
{{- define "lease-handoff.sparedNamespaces" -}}
{{ include "lease-handoff.sparesKubeSystem" (first .) | empty | ternary list (list "kube-system" "kube-node-lease") | concat (rest .) | uniq | toJson }}
{{- end }}
