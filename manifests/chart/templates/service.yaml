apiVersion: v1
kind: Service
metadata:
  name: lease-handoff
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "lease-handoff.selector" . | nindent 4 }}
  ports:
    {{- if include "lease-handoff.servesAdmission" . }}
    - name: https
      port: 443
      targetPort: https
    {{- end }}
    - name: metrics
      port: 8080
      targetPort: metrics
