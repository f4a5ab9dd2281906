warnings: []
patch:
  - op: add
    path: /spec/containers/0/env/-
    value:
      name: LEASE_HANDOFF_POD_UID
      valueFrom:
        fieldRef:
          fieldPath: metadata.uid
  - op: add
    path: /spec/containers/0/volumeMounts
    value:
      - name: lease-handoff-shim
        mountPath: /.lease-handoff
        readOnly: true
  - op: add
    path: /spec/containers/0/lifecycle/preStop/exec/command/0
    value: /.lease-handoff/shim
  - op: add
    path: /spec/containers/0/lifecycle/preStop/exec/command/1
    value: pre-stop
  - op: add
    path: /spec/containers/0/lifecycle/preStop/exec/command/2
    value: --grace=300
  - op: add
    path: /spec/containers/0/lifecycle/preStop/exec/command/3
    value: --
  - op: add
    path: /spec/initContainers
    value:
      - name: lease-handoff-shim
        image: example.com/lease-handoff:1
        imagePullPolicy: IfNotPresent
        command:
          - /usr/local/bin/lease-handoff-shim
          - install
          - /.lease-handoff/shim
        resources:
          limits:
            cpu: 1
            memory: 128Mi
          requests:
            cpu: 100m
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
  - op: add
    path: /spec/volumes
    value:
      - name: lease-handoff-shim
        emptyDir:
          medium: Memory
          sizeLimit: 16Mi
