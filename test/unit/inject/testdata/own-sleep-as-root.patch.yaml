warnings:
  - 'The pod can act outside the Kubernetes API, where no fence stops it, so it is handed over after exit. If its leader never does, annotate it lease-handoff.io/acts-outside-api: "false" (hostNetwork) [acts-outside-api]'
patch:
  - op: add
    path: /spec/containers/0/env
    value:
      - name: LEASE_HANDOFF_POD_UID
        valueFrom:
          fieldRef:
            fieldPath: metadata.uid
  - op: add
    path: /spec/containers/0/volumeMounts
    value:
      - name: lease-handoff-shim
        mountPath: /.lease-handoff
        readOnly: true
  - op: replace
    path: /spec/containers/0/lifecycle/preStop
    value:
      exec:
        command:
          - /.lease-handoff/shim
          - pre-stop
          - --grace=30
          - --sleep=5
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
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
              - ALL
          readOnlyRootFilesystem: true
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
