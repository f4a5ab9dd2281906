{{- if and .Values.tls.certManager (include "lease-handoff.servesAdmission" .) }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: lease-handoff-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
spec:
  selfSigned: {}
---
# A self-signed leaf would change its trust root at each renewal, and race the injected caBundle.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: lease-handoff-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: lease-handoff-ca
  # Ten years, renewed two years ahead: longer than a leaf lives, so that none outlives its CA.
  duration: 87600h0m0s
  renewBefore: 17520h0m0s
  privateKey:
    algorithm: ECDSA
    size: 256
    # With the same key, a leaf verifies under the CA from before and from after a renewal.
    rotationPolicy: Never
  secretName: lease-handoff-ca
  secretTemplate:
    labels:
      {{- include "lease-handoff.selector" . | nindent 6 }}
  issuerRef:
    group: cert-manager.io
    kind: Issuer
    name: lease-handoff-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: lease-handoff-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
spec:
  ca:
    secretName: lease-handoff-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: lease-handoff
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lease-handoff.labels" . | nindent 4 }}
spec:
  dnsNames:
    - {{ printf "lease-handoff.%s.svc" .Release.Namespace | quote }}
  usages: [digital signature, server auth]
  # A year, renewed four months ahead, so that an expiry warning means that renewal has failed.
  duration: 8760h0m0s
  renewBefore: 2880h0m0s
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Always
  secretName: {{ .Values.tls.secretName | quote }}
  secretTemplate:
    labels:
      {{- include "lease-handoff.selector" . | nindent 6 }}
  issuerRef:
    group: cert-manager.io
    kind: Issuer
    name: lease-handoff-ca
{{- end }}
