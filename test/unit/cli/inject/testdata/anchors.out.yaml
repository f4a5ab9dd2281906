apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  labels: &labels
    app: db
    backup: "no"
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels:
        app: db
        backup: "no"
        lease-handoff.io/election: pre-stop
    spec:
      containers:
        - &base
          name: a
          image: db
          env: &env
            - {name: MODE, value: "0440"}
            - name: LEASE_HANDOFF_POD_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.uid
          volumeMounts:
            - name: lease-handoff-shim
              mountPath: /.lease-handoff
              readOnly: true
          lifecycle:
            preStop:
              exec:
                command:
                  - /.lease-handoff/shim
                  - pre-stop
                  - --grace=30
        - <<: *base
          name: b
      initContainers:
        - name: prepare
          image: db
          env:
            # must not gain a variable
            - name: MODE
              value: "0440"
        - <<:
            image: db
          name: migrate
          env:
            - name: MODE
              value: "0440"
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
      volumes:
        - name: lease-handoff-shim
          emptyDir:
            medium: Memory
            sizeLimit: 16Mi
