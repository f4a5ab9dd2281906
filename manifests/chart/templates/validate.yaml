{{- /*
Renders nothing. It refuses values that are each valid but contradict one another, so that they fail here and
not in a crashing pod. The rules on namespaces are those of src/model/config/schema.ts.
*/}}

{{- define "lease-handoff.requireListed" }}
  {{- $listed := get .values .list | default list }}
  {{- if and .namespace (or $listed (ne .list "namespaces")) (not (has .namespace $listed)) }}
    {{- fail (printf "%s: the namespace %s is not in %s" .path .namespace .list) }}
  {{- end }}
{{- end }}

{{- define "lease-handoff.requireLocksListed" }}
  {{- range regexFindAll "[^\\s,]+" .locks -1 }}
    {{- $list := get (dict "configmap:" "configMapLocks" "endpoints:" "endpointsLocks") (regexFind "^[a-z]+:" .) | default "namespaces" }}
    {{- $namespace := regexFind "[^:]+/" . | trimSuffix "/" | default $.namespace }}
    {{- include "lease-handoff.requireListed" (dict "values" $.values "path" $.path "list" $list "namespace" $namespace) }}
  {{- end }}
{{- end }}

{{- $values := .Values }}
{{- range $list := list "configMapLocks" "endpointsLocks" }}
  {{- range $i, $namespace := get $values $list | default list }}
    {{- include "lease-handoff.requireListed" (dict "values" $values "path" (printf "%s[%d]" $list $i) "list" "namespaces" "namespace" $namespace) }}
  {{- end }}
{{- end }}

{{- $mistakes := list }}
{{- $hooked := 0 }}
{{- range $i, $target := $values.targets }}
  {{- range include "lease-handoff.targetMistakes" . | splitList "\n" | compact }}
    {{- $mistakes = append $mistakes (printf "targets[%d]%s" $i .) }}
  {{- end }}
  {{- if and .static (eq (toString .namespace) "kube-system") (include "lease-handoff.sparesKubeSystem" $) }}
    {{- $mistakes = append $mistakes (printf "targets[%d].static: a static target in kube-system needs webhook.kubeSystem" $i) }}
  {{- end }}
  {{- if include "lease-handoff.needsHook" . }}
    {{- $hooked = add1 $hooked }}
    {{- if and (eq (toString .namespace) $.Release.Namespace) (or (ne .election "enabled") (hasKey . "wait")) }}
      {{- $mistakes = append $mistakes (printf "targets[%d].namespace: pods in the install's own namespace never get the hook, which pre-stop and wait need" $i) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- with $mistakes }}{{ fail (join "\n" .) }}{{ end }}
{{- /* Each has a webhook entry, and `kubectl apply` keeps the whole configuration in an annotation of at most 256 KiB. */}}
{{- if gt $hooked 100 }}
  {{- fail (printf "targets: %d have enabled, pre-stop or wait, and at most 100 may; let one target select several workloads, or label some" $hooked) }}
{{- end }}

{{- range $i, $target := $values.targets }}
  {{- $named := include "lease-handoff.namedNamespace" . }}
  {{- include "lease-handoff.requireListed" (dict "values" $values "path" (printf "targets[%d].namespace" $i) "list" "namespaces" "namespace" $named) }}
  {{- include "lease-handoff.requireLocksListed" (dict "values" $values "path" (printf "targets[%d].locks" $i) "locks" (.locks | default "") "namespace" $named) }}
{{- end }}

{{- range $i, $rule := $values.wake }}
  {{- include "lease-handoff.requireLocksListed" (dict "values" $values "path" (printf "wake[%d].leases" $i) "locks" .leases) }}
  {{- $confined := has (printf "%s/%s" .apiVersion .resource) (list "v1/pods" "v1/configmaps" "coordination.k8s.io/v1/leases") }}
  {{- if and $confined $values.namespaces (not (has .namespace $values.namespaces)) }}
    {{- fail (printf "wake[%d].namespace: must be one of namespaces, or the rule would grant rights on %s elsewhere" $i .resource) }}
  {{- end }}
{{- end }}

{{- if include "lease-handoff.servesAdmission" . }}
  {{- with $values.tls }}
    {{- if and .certManager .caBundle }}
      {{- fail "tls.caBundle: cert-manager injects the CA; set tls.certManager=false to use your own" }}
    {{- else if and .certManager (eq .secretName "lease-handoff-ca") }}
      {{- fail "tls.secretName: lease-handoff-ca holds the CA; choose another name" }}
    {{- else if contains "PRIVATE KEY" (.caBundle | default "") }}
      {{- fail "tls.caBundle: holds a private key; give ca.crt alone" }}
    {{- else if and (not .certManager) (not (include "lease-handoff.caBundle" $)) }}
      {{- fail "tls.caBundle: without cert-manager it must hold the CA certificate in PEM, not base64 or a path; use --set-file tls.caBundle=ca.crt" }}
    {{- end }}
  {{- end }}
  {{- if eq (int $values.port) (int $values.healthPort) }}
    {{- fail "port: must differ from healthPort" }}
  {{- end }}
  {{- if and $values.hostNetwork (eq (int $values.port) 10250) }}
    {{- fail "port: with hostNetwork, 10250 is the kubelet's; choose a free one, such as 10260" }}
  {{- end }}
{{- end }}

{{- /* These are never printed, since one may hold a password. */}}
{{- $images := dict "registry" $values.registry "image.registry" $values.image.registry "image.repository" $values.image.repository "shim.image" $values.shim.image }}
{{- range $key, $text := $images }}
  {{- $text = $text | default "" }}
  {{- $path := regexReplaceAll "[:@].*" (regexReplaceAll "^[^/]*/" $text "") "" }}
  {{- $isRegistry := hasSuffix "registry" $key }}
  {{- if contains "://" $text }}
    {{- fail (printf "%s: takes no scheme; give HOST/PATH, such as registry.example.com/platform" $key) }}
  {{- else if and $isRegistry (regexMatch "@|/.*:" $text) }}
    {{- fail (printf "%s: takes no user, tag or digest" $key) }}
  {{- else if and (or (not $isRegistry) (contains "/" $text)) (regexMatch "[A-Z]" $path) }}
    {{- fail (printf "%s: its path must be in lower case" $key) }}
  {{- end }}
{{- end }}

{{- with include "lease-handoff.memoryLimit" . }}
  {{- if lt (int .) 160 }}
    {{- fail "resources.limits.memory: must be at least 160Mi, with a unit such as Mi or Gi" }}
  {{- end }}
{{- end }}
