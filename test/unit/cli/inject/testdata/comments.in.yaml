# The operator.
---
apiVersion: v1
kind: ConfigMap
metadata:   {name: untouched}
data: {mode: 0440,   answer: "no",  big: '12345678901234567890'}
---
---
# Nothing here.
--- # The workload.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
spec:
  template:
    metadata:
      labels:
        app: operator   # as in the selector
    spec:
      activeDeadlineSeconds: 9223372036854775807
      containers:
      - name: manager
        image: "example.com/operator:1.10"
        env: # none yet
        lifecycle:
          preStop:
            # Ask it to drain.
            httpGet:
              port: 8080 # the admin port
        volumeMounts: []
        args:
        - |+
          kept

      # Mounted by nobody.
      volumes:
      - name: secret
        secret: {secretName: s, defaultMode: 0440}
        # optional: yes
