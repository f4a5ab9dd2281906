{{- $servesAdmission := include "lease-handoff.servesAdmission" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lease-handoff
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      {{- if .Values.hostNetwork }}
      # A surge pod would wait for ever if every node's ports are taken. The other replica serves meanwhile.
      maxSurge: 0
      maxUnavailable: 1
      {{- else }}
      maxSurge: 1
      maxUnavailable: 0
      {{- end }}
  selector:
    matchLabels:
      {{- include "lease-handoff.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "lease-handoff.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      annotations:
        {{- /* The controller follows `targets` in the ConfigMap, and reads the rest once, at start. */}}
        {{- $readOnce := omit (include "lease-handoff.config" . | fromJson) "targets" }}
        {{- $checksum := dict "checksum/config" (toJson $readOnce | sha256sum) }}
        {{- merge $checksum (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: lease-handoff
      automountServiceAccountToken: true
      enableServiceLinks: false
      # A replica stops in seconds, but in an uninstall it stays for up to 60 s, until the last fenced pod has ended.
      terminationGracePeriodSeconds: 65
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if and .Values.preStop.enabled (not .Values.shim.image) (ne (include "lease-handoff.shimImage" .) (include "lease-handoff.image" .)) }}
      # Only pulls the shim's image: given no path, install does nothing. If that image was never pushed, the
      # rollout stops here, before a replica has added it to pods that then could not start.
      initContainers:
        - name: pull-shim
          image: {{ include "lease-handoff.shimImage" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/usr/local/bin/lease-handoff-shim, install]
          {{- range $key := list "resources" "securityContext" }}
          {{- with get $.Values $key }}
          {{- dict $key . | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
      {{- end }}
      containers:
        - name: lease-handoff
          image: {{ include "lease-handoff.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --config=/etc/lease-handoff/config/config.yaml
            - --config-map=lease-handoff
            - --install-namespace={{ .Release.Namespace }}
            {{- if $servesAdmission }}
            - --tls-dir=/etc/lease-handoff/tls
            - --port={{ .Values.port }}
            {{- end }}
            - --health-port={{ .Values.healthPort }}
            - --log-level={{ .Values.logLevel }}
          env:
            - name: NODE_OPTIONS
              value: {{ include "lease-handoff.nodeOptions" . | quote }}
          ports:
            {{- if $servesAdmission }}
            - name: https
              containerPort: {{ .Values.port }}
            {{- end }}
            - name: metrics
              containerPort: {{ .Values.healthPort }}
          # Often, so that a new replica is soon ready; for long, so that a starved node does not kill it.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            - name: config
              mountPath: /etc/lease-handoff/config
              readOnly: true
            {{- if $servesAdmission }}
            - name: tls
              mountPath: /etc/lease-handoff/tls
              readOnly: true
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: lease-handoff
        {{- if $servesAdmission }}
        - name: tls
          secret:
            secretName: {{ .Values.tls.secretName | quote }}
        {{- end }}
