{{- /* docs/security.md gives the reason for each right. */}}

{{- define "lease-handoff.rules.cluster" }}
- apiGroups: [lease-handoff.io]
  resources: [leaders]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [lease-handoff.io]
  resources: [handoverhistories]
  verbs: [get, list, create, patch, delete]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- if .Values.preStop.enabled }}
- apiGroups: [lease-handoff.io]
  resources: [stepdowns]
  verbs: [list, watch, create, delete]
# RBAC cannot limit a create by name.
- apiGroups: [lease-handoff.io]
  resources: [fences]
  verbs: [create]
- apiGroups: [lease-handoff.io]
  resources: [fences]
  resourceNames: [default]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [{{ quote .Release.Namespace }}]
  verbs: [get, list, watch, patch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [lease-handoff-fence, lease-handoff-fence-backup, lease-handoff-gate]
  verbs: [list, watch]
# A wait ends when its node is going down.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get]
# The addresses of the API servers, each of which must refuse a fenced pod.
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  resourceNames: [kubernetes]
  verbs: [list, watch]
# This is of use only beside the right to impersonate an account, and that is limited to the proof account.
- apiGroups: [authentication.k8s.io]
  resources: [userextras/authentication.kubernetes.io/pod-uid]
  verbs: [impersonate]
{{- end }}
{{- end }}

{{- define "lease-handoff.rules.elections" }}
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, patch]
# To see whether a Lease is half of a two-part lock. Only the metadata of the object with its name is asked for.
- apiGroups: [""]
  resources: [configmaps, endpoints]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- if .Values.preStop.enabled }}
- apiGroups: [""]
  resources: [limitranges]
  verbs: [list, watch]
{{- if include "lease-handoff.replacesPods" . }}
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
{{- end }}
{{- end }}
- apiGroups: [apps]
  resources: [replicasets, deployments]
  verbs: [get]
# In a Role, this covers that Role's own namespace.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
{{- end }}

{{- /*
For the finalizers. It is a role of its own because a rollback rewrites the others, and it does not depend on
preStop.enabled because the replicas that follow a change of that value finish the job.
*/}}
{{- define "lease-handoff.rules.removal" }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [lease-handoff-fence, lease-handoff-fence-backup, lease-handoff-gate]
  verbs: [get, patch]
# Whoever patches a binding must be allowed to read its parameter. Once the Fence's CRD is gone, the API server asks
# for every kind of the group.
- apiGroups: [lease-handoff.io]
  resources: ["*"]
  verbs: [get, list]
- apiGroups: [lease-handoff.io]
  resources: [fences]
  resourceNames: [default]
  verbs: [patch]
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [{{ quote .Release.Namespace }}]
  verbs: [get, patch]
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: [lease-handoff]
  verbs: [get, patch]
# RBAC lets nobody put a right into a role that they do not have.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles, clusterrolebindings]
  resourceNames: [lease-handoff-elections, lease-handoff-removal]
  verbs: [get, patch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  resourceNames: [lease-handoff-elections]
  verbs: [list, patch]
{{- end }}

{{- define "lease-handoff.rules.config" }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [lease-handoff]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end }}

{{- define "lease-handoff.rules.namespaceLabels" }}
- apiGroups: [""]
  resources: [namespaces]
  {{- with .Values.namespaces }}
  resourceNames: {{ toJson . }}
  {{- end }}
  verbs: [list, watch]
{{- end }}

{{- define "lease-handoff.rules.configMapLocks" }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, patch]
{{- end }}

{{- define "lease-handoff.rules.endpointsLocks" }}
- apiGroups: [""]
  resources: [endpoints]
  verbs: [get, list, watch, patch]
{{- end }}

{{- define "lease-handoff.rules.prover" }}
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: [lease-handoff-proof]
  verbs: [impersonate]
{{- end }}

{{- define "lease-handoff.rules.proof" }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [lease-handoff-proof]
  verbs: [patch]
{{- end }}

{{- define "lease-handoff.rules.wake" }}
- apiGroups: [{{ regexFind "^.*/" .apiVersion | trimSuffix "/" | quote }}]
  resources: [{{ quote .resource }}]
  verbs: [list, patch]
{{- end }}

{{- define "lease-handoff.rules.shim" }}
# The hook reads its Leader with the app's token. Without list, a reader must know the pod's UID.
- apiGroups: [lease-handoff.io]
  resources: [leaders]
  verbs: [get]
{{- end }}

{{- define "lease-handoff.rules.fenceReader" }}
# An aggregated API server runs the policy too, and watches its parameter with its own account. If it could
# not, every write to it would wait a second for that watch, and then pass.
- apiGroups: [lease-handoff.io]
  resources: [fences]
  verbs: [list, watch]
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: lease-handoff
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
# The Deployment asks for the token itself.
automountServiceAccountToken: false

{{- include "lease-handoff.grant" (dict "root" $ "name" "lease-handoff" "rules" (include "lease-handoff.rules.cluster" $)) }}

{{- include "lease-handoff.grant" (dict "root" $ "name" "lease-handoff-removal" "rules" (include "lease-handoff.rules.removal" $)) }}

{{- range .Values.namespaces | default (list "") | uniq }}
{{- include "lease-handoff.grant" (dict "root" $ "name" "lease-handoff-elections" "namespace" . "rules" (include "lease-handoff.rules.elections" $)) }}
{{- end }}

{{- include "lease-handoff.grant" (dict "root" $ "name" "lease-handoff-config" "namespace" .Release.Namespace "rules" (include "lease-handoff.rules.config" $)) }}

{{- if include "lease-handoff.selectsNamespaces" . }}
{{- include "lease-handoff.grant" (dict "root" $ "name" "lease-handoff-namespace-labels" "rules" (include "lease-handoff.rules.namespaceLabels" $)) }}
{{- end }}

{{- range .Values.configMapLocks | default list | uniq }}
{{- include "lease-handoff.grant" (dict "root" $ "name" "lease-handoff-configmap-locks" "namespace" . "rules" (include "lease-handoff.rules.configMapLocks" $)) }}
{{- end }}

{{- range .Values.endpointsLocks | default list | uniq }}
{{- include "lease-handoff.grant" (dict "root" $ "name" "lease-handoff-endpoints-locks" "namespace" . "rules" (include "lease-handoff.rules.endpointsLocks" $)) }}
{{- end }}

{{- range $i, $rule := .Values.wake }}
{{- include "lease-handoff.grant" (dict "root" $ "name" (printf "lease-handoff-wake-%d" $i) "namespace" .namespace "rules" (include "lease-handoff.rules.wake" .)) }}
{{- end }}

{{- if .Values.preStop.enabled }}
{{- include "lease-handoff.grant" (dict "root" $ "name" "lease-handoff-shim" "group" "system:serviceaccounts" "rules" (include "lease-handoff.rules.shim" $)) }}
{{- include "lease-handoff.grant" (dict "root" $ "name" "lease-handoff-fence-reader" "group" "system:serviceaccounts" "rules" (include "lease-handoff.rules.fenceReader" $)) }}
{{- include "lease-handoff.grant" (dict "root" $ "name" "lease-handoff-prover" "namespace" .Release.Namespace "rules" (include "lease-handoff.rules.prover" $)) }}
{{- include "lease-handoff.grant" (dict "root" $ "name" "lease-handoff-proof" "namespace" .Release.Namespace "account" "lease-handoff-proof" "rules" (include "lease-handoff.rules.proof" $)) }}
---
# No pod runs as this account. The controller impersonates it, with a fenced pod's UID, to see a write refused.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lease-handoff-proof
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
# The object of those writes, which are dry runs. Nothing reads it, and it can hold no data.
apiVersion: v1
kind: ConfigMap
metadata:
  name: lease-handoff-proof
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
immutable: true
{{- end }}
