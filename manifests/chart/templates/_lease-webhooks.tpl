{{/*
The entries for Leases. Their selectors and match conditions run in the API server, so a renewal
by the stamped pod calls neither. A match condition cannot name a variable, hence the template's own.
*/}}
{{- define "lease-handoff.leaseWebhooks" }}
{{- $writer := "request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'][?0].orValue('not-a-pod')" }}
{{- $holder := "object.spec.?holderIdentity.orValue('')" }}
{{- $stamp := ".metadata.?annotations[?'lease-handoff.io/holder'].orValue('')" }}
{{- $watched := ".metadata.?labels[?'lease-handoff.io/watched'].hasValue()" }}
{{- $offered := ".metadata.?labels[?'lease-handoff.io/offered'].orValue('')" }}
{{- $renews := printf "(%s != '' && object.spec.?renewTime != oldObject.spec.?renewTime)" $holder }}
{{- $wasOffered := printf "(oldObject%s != '' && oldObject.spec.?leaseDurationSeconds.orValue(0) > 1)" $offered }}
{{- $beforeUntil := "object.spec.?renewTime.orValue('') < oldObject.metadata.?annotations[?'lease-handoff.io/until'].orValue('')" }}
{{- /* A release has overtaken the write. One by the app itself leaves the label on the Lease. */}}
{{- $readOffer := printf "object%s != '' && object.metadata.?resourceVersion != oldObject.metadata.?resourceVersion" $offered }}
{{- /* As isBid in src/handover/rules/sign-off.ts. After `until` the gate is open, and a hung webhook must not hold anybody up. */}}
{{- $isBid := join " && " (list
  "oldObject != null"
  "oldObject.spec.?holderIdentity.orValue('') == ''"
  (printf "%s != ''" $holder)
  "object.spec.?acquireTime != oldObject.spec.?acquireTime"
  (printf "!(%s in [oldObject%s, object%s])" $writer $offered $offered)
  (printf "(%s ? %s : %s)" $wasOffered $beforeUntil $readOffer)) }}
# These hold a successor's write to an offered Lease until the old leader is fenced or dead, and must come first. Each
# is called only if the one before it has answered, so nobody waits for long on a webhook that hangs: see
# src/handover/rules/hold.ts. Together they fit into the 34 s that the API server gives an update.
- name: hand-over.lease-handoff.io
  {{- include "lease-handoff.leaseWebhook" (list . "/hand-over" "offered" "UPDATE") | nindent 2 }}
  timeoutSeconds: 1
  sideEffects: NoneOnDryRun
  matchConditions:
    - name: successor-asks
      expression: {{ quote $isBid }}
{{- range $entry := list 1 2 3 }}
- name: hold-{{ $entry }}.lease-handoff.io
  {{- include "lease-handoff.leaseWebhook" (list $ "/hand-over" "offered" "UPDATE") | nindent 2 }}
  timeoutSeconds: 9
  sideEffects: NoneOnDryRun
  matchConditions:
    - name: still-held
      expression: >-
        object.metadata.?annotations[?'lease-handoff.io/held'].orValue('')
        .startsWith(oldObject.metadata.resourceVersion + '/{{ $entry }}/')
{{- end }}
- name: stamp.lease-handoff.io
  {{- include "lease-handoff.leaseWebhook" (list . "/stamp" "watched" "CREATE, UPDATE") | nindent 2 }}
  # `Ignore` does not help an elector whose own deadline passes first.
  timeoutSeconds: 1
  sideEffects: None
  matchConditions:
    - name: stamp-would-change
      expression: >-
        oldObject == null
        || oldObject.metadata.?labels[?'apiserver.kubernetes.io/identity'].hasValue()
        || object{{ $stamp }} != oldObject{{ $stamp }}
        || object{{ $watched }} != oldObject{{ $watched }} && (object{{ $stamp }} != '' || {{ $renews }})
        || {{ $renews }} && (oldObject{{ $offered }} != ''
        || oldObject{{ $stamp }} != {{ $writer }} + '/' + object.spec.?acquireTime.orValue('') + '/' + {{ $holder }})
    # A signed-off bid has its stamp already, and the gate refuses any other. Another call would only lengthen the gap.
    - name: no-bid
      expression: >-
        oldObject == null || oldObject.spec.?holderIdentity.orValue('') != ''
        || (object.metadata.?annotations[?'lease-handoff.io/signed-off'] == oldObject.metadata.?resourceVersion
        ? object{{ $stamp }} != {{ $writer }} + '/' + object.spec.?acquireTime.orValue('') + '/' + {{ $holder }}
        : !({{ $wasOffered }} && {{ $isBid }}))
{{- end }}

{{/*
Takes (list $ path label operations). The old or the new Lease must have that label. A selector is far cheaper than a
match condition, for which the API server converts both Leases.
*/}}
{{- define "lease-handoff.leaseWebhook" -}}
{{ include "lease-handoff.webhookClient" (slice . 0 2) }}
rules:
  - apiGroups: [coordination.k8s.io]
    apiVersions: [v1]
    resources: [leases]
    operations: [{{ last . }}]
    scope: Namespaced
objectSelector:
  matchExpressions:
    - key: lease-handoff.io/{{ index . 2 }}
      operator: Exists
    # Neither an API server's identity nor a node's heartbeat may wait for us, whoever labels it.
    - key: apiserver.kubernetes.io/identity
      operator: DoesNotExist
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ include "lease-handoff.sparedNamespaces" (list (first .) "kube-node-lease") }}
    {{- with (first .).Values.namespaces }}
    - key: kubernetes.io/metadata.name
      operator: In
      values: {{ toJson . }}
    {{- end }}
{{- end }}
