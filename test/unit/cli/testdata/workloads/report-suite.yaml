---
# As a chart renders: several workloads, empty documents, blank lines and block scalars.
apiVersion: v1
kind: ConfigMap
metadata:
  name: reports
  namespace: reports
data:
  schedule.yaml: |
    # This is text, not a comment.
    kind: Deployment
    at: "02:30"
---
# A template that rendered nothing.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reporter
  namespace: reports
spec:
  selector:
    matchLabels:
      app: reports
      component: reporter

  template:
    metadata:
      labels:
        app: reports
        component: reporter
        version: "1.10"
    spec:
      serviceAccountName: reporter
      initContainers:
        - name: migrate
          image: "example.com/reports:1.10"
          command:
            - sh
            - -c
            - |
              set -e
              /migrate --to 'latest'
      containers:
        - name: reporter
          image: "example.com/reports:1.10"
          args:
            - --lock-namespace=kube-system

          # The schedule is read once.
          volumeMounts:
            - name: schedule
              mountPath: /etc/reports
      volumes:
        - name: schedule
          configMap:
            name: reports
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mailer
  namespace: reports
spec:
  selector:
    matchLabels:
      app: reports
      component: mailer
  template:
    metadata:
      labels:
        app: reports
        component: mailer
    spec:
      containers:
        - name: mailer
          image: "example.com/reports:1.10"
          env:
            - name: IDENTITY
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
