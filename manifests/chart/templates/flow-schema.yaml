{{- /*
Seats of their own on the API server, for the controller and for the Lease calls of a handover. These are two
levels because a successor's write keeps its seat while the webhook holds it, and the controller's calls that
let it go on must not wait for that same seat.
*/}}

{{- /* Takes root, name, shares and precedence. The rules follow it. */}}
{{- define "lease-handoff.flow" }}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: {{ .name }}
  labels:
    {{- include "lease-handoff.labels" .root | nindent 4 }}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: {{ .shares }}
    # Lent seats come back only every 10 s, and a handover has less than 2.
    lendablePercent: 0
    limitResponse:
      type: Queue
      queuing: {queues: 64, handSize: 6, queueLengthLimit: 50}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ .name }}
  labels:
    {{- include "lease-handoff.labels" .root | nindent 4 }}
spec:
  priorityLevelConfiguration:
    name: {{ .name }}
  # Just ahead of the built-in service-accounts at 9000, so that an administrator's own schemas still come first.
  matchingPrecedence: {{ .precedence }}
  distinguisherMethod:
    type: ByUser
{{- end }}

{{- if (.Values.flowSchema).enabled }}
{{- include "lease-handoff.flow" (dict "root" $ "name" "lease-handoff" "shares" 20 "precedence" 8800) }}
  rules:
    - subjects:
        {{- /* A call is classified as the account that it impersonates. */}}
        {{- range list "lease-handoff" "lease-handoff-proof" }}
        - kind: ServiceAccount
          serviceAccount: {namespace: {{ quote $.Release.Namespace }}, name: {{ . }}}
        {{- end }}
      resourceRules:
        - apiGroups: ["*"]
          resources: ["*"]
          verbs: ["*"]
          namespaces: ["*"]
          clusterScope: true

{{- include "lease-handoff.flow" (dict "root" $ "name" "lease-handoff-elections" "shares" 30 "precedence" 8900) }}
  rules:
    # The hook and the successor call with the app's token. No list or watch is here, since those cost the most.
    - subjects:
        - kind: Group
          group: {name: "system:serviceaccounts"}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, update, patch]
          namespaces: {{ .Values.namespaces | default (list "*") | uniq | toJson }}
        - apiGroups: [lease-handoff.io]
          resources: [leaders]
          verbs: [get]
          clusterScope: true
{{- end }}
