{{- if include "lease-handoff.hasFence" . }}
{{- $uid := "request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'][?0].orValue('')" }}
{{- /* A policy whose binding selects nothing is not evaluated. The controller sets this label while it fences nobody. */}}
{{- $inUse := list (dict "key" "lease-handoff.io/idle" "operator" "DoesNotExist") }}

{{- /* The Fence object itself is not in the chart, where a sync would empty it. The controller creates it. */}}
{{- /*
The binding can therefore exist without the Fence. It selects the Fence instead of naming it: from Kubernetes 1.37, a named
parameter that is missing costs every write in the cluster a read from etcd, whereas a selector only reads the cache.
*/}}
{{- /* A caller that is no pod has the UID '', so an entry under that key would lock everyone else out. */}}
{{- include "lease-handoff.fencePolicy" (dict
  "root" $
  "name" "lease-handoff-fence"
  "paramKind" (dict "apiVersion" "lease-handoff.io/v1alpha1" "kind" "Fence")
  "paramRef" (dict "selector" (dict "matchExpressions" $inUse))
  "isFenced" (printf "%s in params.?pods.orValue({}) && %s != '' && params.metadata.name == 'default'" $uid $uid)
  "locks" (printf "params.pods[%s].?locks.orValue([])" $uid)
  "isProven" (printf "params.pods[%s].?proven.orValue(true)" $uid)
  "suffix" "") }}

{{- /*
The same rules on the controller's copy of the entries, for an API server that has just started and cannot find the
Fence's kind yet. It must be a Namespace, which every API server watches anyway: a ConfigMap parameter freezes once
its policy has been unbound. If both policies refuse, either may answer, so this one names the other: shims look for it.
*/}}
{{- /* A copy's first line names its pod. It has no "=", so it matches no lock and no holder. */}}
{{- $key := printf "'fenced.lease-handoff.io/' + %s" $uid }}
{{- /* The controller must stay able to remove annotations that others wrote, so no annotation may fence it. */}}
{{- $notUs := printf "request.userInfo.?username.orValue('') != 'system:serviceaccount:%s:lease-handoff'" .Release.Namespace }}
{{- include "lease-handoff.fencePolicy" (dict
  "root" $
  "name" "lease-handoff-fence-backup"
  "paramKind" (dict "apiVersion" "v1" "kind" "Namespace")
  "paramRef" (dict "selector" (dict "matchExpressions" $inUse "matchLabels" (dict "kubernetes.io/metadata.name" .Release.Namespace)))
  "isFenced" (printf "(%s) in params.metadata.?annotations.orValue({}) && %s" $key $notUs)
  "locks" (printf "params.metadata.annotations[%s].split('\\n')" $key)
  "suffix" " (on behalf of ValidatingAdmissionPolicy 'lease-handoff-fence')") }}
{{- end }}
