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
        app: operator # as in the selector
        lease-handoff.io/election: pre-stop
    spec:
      activeDeadlineSeconds: 9223372036854775807
      containers:
      - name: manager
        image: "example.com/operator:1.10"
        env:
        # none yet
        - name: LEASE_HANDOFF_POD_UID
          valueFrom:
            fieldRef:
              fieldPath: metadata.uid
        - name: LEASE_HANDOFF_POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        lifecycle:
          preStop:
            # Ask it to drain.
            # the admin port
            exec:
              command:
              - /.lease-handoff/shim
              - pre-stop
              - --grace=30
              - --http-get={"path":"/","port":8080,"scheme":"HTTP"}
        volumeMounts:
        - name: lease-handoff-shim
          mountPath: /.lease-handoff
          readOnly: true
        args:
        - |+
          kept

      # Mounted by nobody.
      volumes:
      - name: secret
        secret: {secretName: s, defaultMode: 0440}
        # optional: yes
      - name: lease-handoff-shim
        emptyDir:
          medium: Memory
          sizeLimit: 16Mi
      initContainers:
      - name: lease-handoff-shim
        image: example.com/lease-handoff:1
        imagePullPolicy: IfNotPresent
        command:
        - /usr/local/bin/lease-handoff-shim
        - install
        - /.lease-handoff/shim
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
        volumeMounts:
        - name: lease-handoff-shim
          mountPath: /.lease-handoff
