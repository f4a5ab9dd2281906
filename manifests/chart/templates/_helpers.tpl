{{/* Names are fixed, whatever the release is called: there is one install per cluster, and the CLI finds it by them. */}}

{{- define "lease-handoff.selector" -}}
app.kubernetes.io/name: lease-handoff
{{- end }}

{{- define "lease-handoff.labels" -}}
{{ include "lease-handoff.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Takes (list $ labels), and gives the chart's own labels together with those. */}}
{{- define "lease-handoff.labelsWith" -}}
{{ merge (include "lease-handoff.labels" (first .) | fromYaml) (last . | default dict) | toYaml }}
{{- end }}

{{/* Not empty if the values name the controller's image, or forbid pulls. It need not be the release's then. */}}
{{- define "lease-handoff.namesImage" -}}
{{- with .Values.image -}}
{{ if or .registry .tag .digest (ne .repository "lease-handoff") (eq .pullPolicy "Never") }}true{{ end }}
{{- end }}
{{- end }}

{{- define "lease-handoff.taggedImage" -}}
{{- with .Values.image -}}
{{ with .registry | default $.Values.registry }}{{ regexReplaceAll "/+$" . "" }}/{{ end }}{{ .repository }}:{{ .tag | default (index $.Chart.Annotations "lease-handoff.io/image-tag") | default $.Chart.AppVersion }}
{{- end }}
{{- end }}

{{/*
A published chart has its images' digests as annotations. As values, `helm upgrade --reuse-values` would keep the
old ones.
*/}}
{{- define "lease-handoff.image" -}}
{{- $digest := index .Chart.Annotations "lease-handoff.io/image-digest" }}
{{- if include "lease-handoff.namesImage" . }}{{ $digest = .Values.image.digest }}{{ end -}}
{{ include "lease-handoff.taggedImage" . }}{{ with $digest }}@{{ . }}{{ end }}
{{- end }}

{{/*
No hooked pod starts without this image. Values that name the controller's image may point to a copy that has no
small image beside it. The controller's is sure to be there.
*/}}
{{- define "lease-handoff.shimImage" -}}
{{- if or .Values.shim.image (include "lease-handoff.namesImage" .) -}}
{{ .Values.shim.image | default (include "lease-handoff.image" .) }}
{{- else -}}
{{ include "lease-handoff.taggedImage" . }}-shim{{ with index .Chart.Annotations "lease-handoff.io/shim-digest" }}@{{ . }}{{ end }}
{{- end }}
{{- end }}

{{/* Not empty if a target is static. */}}
{{- define "lease-handoff.hasStaticTarget" -}}
{{ range .Values.targets }}{{ if .static }}true{{ end }}{{ end }}
{{- end }}

{{/* Not empty if the install has a webhook, and so needs a certificate. */}}
{{- define "lease-handoff.servesAdmission" -}}
{{ if or .Values.preStop.enabled (include "lease-handoff.hasStaticTarget" .) }}true{{ end }}
{{- end }}

{{/* Not empty if the install has the fence. After `helm upgrade --reuse-values` the key can be missing. */}}
{{- define "lease-handoff.hasFence" -}}
{{ if and .Values.preStop.enabled (ne (toString (.Values.fence).enabled) "false") }}true{{ end }}
{{- end }}

{{/* Not empty if webhook.kubeSystem is false. That key can be missing too. */}}
{{- define "lease-handoff.sparesKubeSystem" -}}
{{ if eq (toString .Values.webhook.kubeSystem) "false" }}true{{ end }}
{{- end }}

{{/* Not empty unless replacePods is false. After `helm upgrade --reuse-values` the key can be missing. */}}
{{- define "lease-handoff.replacesPods" -}}
{{ if ne (toString .Values.replacePods) "false" }}true{{ end }}
{{- end }}

{{/*
What `serve --config` reads. It is JSON, which is YAML with every string quoted: toYaml leaves a name such as
12e45678 bare, and other parsers read that as a number.
*/}}
{{- define "lease-handoff.config" -}}
{{- $shim := dict
  "image" (include "lease-handoff.shimImage" .)
  "pullPolicy" (.Values.shim.pullPolicy | default .Values.image.pullPolicy)
  "pullSecrets" (.Values.shim.pullSecrets | default list) -}}
{{- /*
The replicas that an upgrade replaces read this too, and refuse a key that they do not know: one that restarted in a
stalled rollout would stay down. So a setting that has been added is written only if it is used.
*/}}
{{- with .Values.shim.delivery }}{{ if ne . "auto" }}{{ $_ := set $shim "delivery" . }}{{ end }}{{ end }}
{{- $config := pick .Values "namespaces" "configMapLocks" "targets" "wake" "preStop" | merge (dict "shim" $shim) }}
{{- if not (include "lease-handoff.replacesPods" .) }}{{ $_ := set $config "replacePods" false }}{{ end }}
{{- if and .Values.preStop.enabled (not (include "lease-handoff.hasFence" .)) }}{{ $_ := set $config "fence" .Values.fence }}{{ end }}
{{- if include "lease-handoff.sparesKubeSystem" . }}{{ $_ := set $config "webhook" (dict "kubeSystem" false) }}{{ end }}
{{- with .Values.endpointsLocks }}{{ $_ := set $config "endpointsLocks" . }}{{ end -}}
{{ toPrettyJson $config }}
{{- end }}

{{/* The memory limit in MiB, or nothing if there is none. */}}
{{- define "lease-handoff.memoryLimit" -}}
{{- with ((.Values.resources).limits).memory }}
  {{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 }}
  {{- $unit := regexFind "[A-Za-z]*$" (toString .) }}
  {{- divf (mulf (trimSuffix $unit (toString .)) (get $units $unit)) 1048576 | int }}
{{- end }}
{{- end }}

{{/*
Left alone, V8 lets garbage pile up towards the size of the machine. Outside the old space, the process needs
about 100 MiB: Node itself, buffers, and the young generation.
*/}}
{{- define "lease-handoff.nodeOptions" -}}
{{- with include "lease-handoff.memoryLimit" . }}--max-old-space-size={{ div (mul (sub . 64) 3) 4 }}{{ end }}
{{- end }}
