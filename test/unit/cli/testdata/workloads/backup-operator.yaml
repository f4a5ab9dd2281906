# Sorted keys and unindented lists, as a generator prints them. A proxy comes before the leader.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: backup-operator
  namespace: backups
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: backup-operator
  namespace: backups
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: backup-operator
  template:
    metadata:
      annotations:
        kubectl.kubernetes.io/default-container: manager
      labels:
        app.kubernetes.io/name: backup-operator
    spec:
      containers:
      - args:
        - --listen=:8443
        image: example.com/proxy:1
        name: proxy
        ports:
        - containerPort: 8443
          name: https
      - args:
        - --leader-elect
        image: example.com/backup-operator:1.4.0
        name: manager
        readinessProbe:
          httpGet:
            path: /ready
            port: 9440
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 50m
            memory: 96Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: backup-operator
      terminationGracePeriodSeconds: 10
