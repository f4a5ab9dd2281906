{{/* Generated from src/model by `npm run manifests`. Do not edit. */}}

{{- define "lease-handoff.roles" -}}
- name: "lease-handoff"
  subject: "controller"
  rules:
    - { group: "lease-handoff.io", resources: [ "leaders" ], verbs: [ "get", "list", "watch", "create", "patch", "delete" ] }
    - { group: "lease-handoff.io", resources: [ "handoverhistories" ], verbs: [ "get", "list", "create", "patch", "delete" ], loss: "no handover is recorded" }
    - { group: "lease-handoff.io", resources: [ "stepdowns" ], verbs: [ "list", "watch", "create", "delete" ], when: "preStop" }
    - { group: "admissionregistration.k8s.io", resources: [ "validatingadmissionpolicies", "validatingadmissionpolicybindings" ], names: [ "lease-handoff-fence", "lease-handoff-fence-backup", "lease-handoff-gate" ], verbs: [ "list", "watch" ], when: "preStop" }
    - { group: "", resources: [ "nodes" ], verbs: [ "get" ], when: "preStop" }
    - { group: "", resources: [ "nodes" ], verbs: [ "list" ], loss: "shim.delivery: auto never mounts the image", when: "preStop" }
    - { group: "lease-handoff.io", resources: [ "fences" ], verbs: [ "create" ], when: "fence" }
    - { group: "lease-handoff.io", resources: [ "fences" ], names: [ "default" ], verbs: [ "get", "list", "watch", "patch" ], when: "fence" }
    - { group: "", resources: [ "namespaces" ], names: "install", verbs: [ "get", "list", "watch", "patch" ], when: "fence" }
    - { group: "discovery.k8s.io", resources: [ "endpointslices" ], names: [ "kubernetes" ], verbs: [ "list", "watch" ], usedIn: "default", when: "fence" }
    - { group: "authentication.k8s.io", resources: [ "userextras/authentication.kubernetes.io/pod-uid" ], verbs: [ "impersonate" ], when: "fence" }
- name: "lease-handoff-removal"
  subject: "controller"
  rules:
    - { group: "authorization.k8s.io", resources: [ "subjectaccessreviews" ], verbs: [ "create" ] }
    - { group: "admissionregistration.k8s.io", resources: [ "validatingadmissionpolicies", "validatingadmissionpolicybindings" ], names: [ "lease-handoff-fence", "lease-handoff-fence-backup", "lease-handoff-gate" ], verbs: [ "get", "patch" ] }
    - { group: "lease-handoff.io", resources: [ "*" ], verbs: [ "get", "list" ] }
    - { group: "", resources: [ "namespaces" ], verbs: [ "list" ] }
    - { group: "lease-handoff.io", resources: [ "fences" ], names: [ "default" ], verbs: [ "patch" ] }
    - { group: "", resources: [ "namespaces" ], names: "install", verbs: [ "get", "patch" ] }
    - { group: "", resources: [ "serviceaccounts" ], names: [ "lease-handoff" ], verbs: [ "get", "patch" ], usedIn: "install" }
    - { group: "rbac.authorization.k8s.io", resources: [ "clusterroles", "clusterrolebindings" ], names: [ "lease-handoff-elections", "lease-handoff-removal" ], verbs: [ "get", "patch" ] }
    - { group: "rbac.authorization.k8s.io", resources: [ "roles", "rolebindings" ], names: [ "lease-handoff-elections" ], verbs: [ "list", "patch" ] }
- name: "lease-handoff-elections"
  subject: "controller"
  place: "namespaces"
  rules:
    - { group: "", resources: [ "pods" ], verbs: [ "get", "list", "watch" ] }
    - { group: "coordination.k8s.io", resources: [ "leases" ], verbs: [ "get", "list", "watch", "patch" ] }
    - { group: "", resources: [ "configmaps", "endpoints" ], verbs: [ "get" ] }
    - { group: "", resources: [ "events" ], verbs: [ "create" ] }
    - { group: "", resources: [ "limitranges" ], verbs: [ "list", "watch" ], when: "preStop", loss: "the shim's init container asks for as much as the app" }
    - { group: "", resources: [ "pods" ], verbs: [ "delete" ], when: "replacePods" }
    - { group: "apps", resources: [ "replicasets", "deployments" ], verbs: [ "get" ] }
    - { group: "", resources: [ "namespaces" ], verbs: [ "get" ] }
- name: "lease-handoff-config"
  subject: "controller"
  place: "install"
  rules:
    - { group: "", resources: [ "configmaps" ], names: [ "lease-handoff" ], verbs: [ "list", "watch" ], loss: "a change of targets needs a restart" }
    - { group: "", resources: [ "events" ], verbs: [ "create" ], loss: "settings that are not valid are only logged" }
- name: "lease-handoff-heartbeats"
  subject: "controller"
  place: "heartbeats"
  when: "replacePods"
  rules:
    - { group: "coordination.k8s.io", resources: [ "leases" ], verbs: [ "list" ], loss: "a leader on a lost node is not replaced" }
- name: "lease-handoff-namespace-labels"
  subject: "controller"
  when: "namespaceSelector"
  rules:
    - { group: "", resources: [ "namespaces" ], names: "namespaces", verbs: [ "list", "watch" ] }
- name: "lease-handoff-configmap-locks"
  subject: "controller"
  place: "configMapLocks"
  rules:
    - { group: "", resources: [ "configmaps" ], verbs: [ "get", "list", "watch", "patch" ] }
- name: "lease-handoff-endpoints-locks"
  subject: "controller"
  place: "endpointsLocks"
  rules:
    - { group: "", resources: [ "endpoints" ], verbs: [ "get", "list", "watch", "patch" ] }
- name: "lease-handoff-shim"
  subject: "everyone"
  when: "preStop"
  rules:
    - { group: "lease-handoff.io", resources: [ "leaders" ], verbs: [ "get" ] }
- name: "lease-handoff-fence-reader"
  subject: "everyone"
  when: "fence"
  rules:
    - { group: "lease-handoff.io", resources: [ "fences" ], verbs: [ "list", "watch" ] }
- name: "lease-handoff-prover"
  subject: "controller"
  place: "install"
  when: "fence"
  rules:
    - { group: "", resources: [ "serviceaccounts" ], names: [ "lease-handoff-proof" ], verbs: [ "impersonate" ] }
- name: "lease-handoff-proof"
  subject: "proof"
  place: "install"
  when: "fence"
  rules:
    - { group: "", resources: [ "configmaps" ], names: [ "lease-handoff-proof" ], verbs: [ "patch" ] }
{{- end }}

{{- define "lease-handoff.wakeVerbs" -}}
["list","patch"]
{{- end }}

{{- define "lease-handoff.podKeys" -}}
- { key: "lease-handoff.io/election", place: "label", like: "(leader.?)?e[lect]{3,5}[ion]{0,4}s?" }
- { key: "lease-handoff.io/locks", place: "annotation", like: "l[ocks]{2,5}|leases?" }
- { key: "lease-handoff.io/container", place: "annotation", like: "co[ntaier]{5,8}(s|.?name)?" }
- { key: "lease-handoff.io/on-crash", place: "annotation", like: "(on.?)?c[rash]{3,5}" }
- { key: "lease-handoff.io/clear", place: "annotation", like: "c[learn]{3,5}" }
- { key: "lease-handoff.io/wait", place: "annotation", like: "w[ait]{2,4}(s|.?(for|time|sec).*)?" }
- { key: "lease-handoff.io/acts-outside-api", place: "annotation", like: "(acts?.?)?out.?side.*" }
- { key: "lease-handoff.io/woken", place: "annotation" }
{{- end }}

{{- define "lease-handoff.ourKeys" -}}
^(lease-handoff[.]io/|l[eas]{3,5}[-_.]?h[and]{2,4}[-_.]?(of{1,3}|over)([-.](k8s[.])?[a-z]{1,3})?[/.]((leader.?)?e[lect]{3,5}[ion]{0,4}s?|l[ocks]{2,5}|leases?|co[ntaier]{5,8}(s|.?name)?|(on.?)?c[rash]{3,5}|c[learn]{3,5}|w[ait]{2,4}(s|.?(for|time|sec).*)?|(acts?.?)?out.?side.*)$)
{{- end }}

{{- define "lease-handoff.modeLookalikes" -}}
- [ "after-exit", "^af|^post|exit$" ]
- [ "pre-stop", "^pre|^p.{1,3}stop$" ]
- [ "observe", "^ob|serve$" ]
- [ "disabled", "^dis|^(off|false|no|none)$" ]
- [ "enabled", "^en|^(on|true|yes|auto)$" ]
{{- end }}
