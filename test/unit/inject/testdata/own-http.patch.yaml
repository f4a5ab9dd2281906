warnings: []
patch:
  - op: add
    path: /spec/containers/0/env
    value:
      - name: LEASE_HANDOFF_POD_UID
        valueFrom:
          fieldRef:
            fieldPath: metadata.uid
      - name: LEASE_HANDOFF_POD_IP
        valueFrom:
          fieldRef:
            fieldPath: status.podIP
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
          - --http-get={"path":"/drain?wait=1","port":9000,"scheme":"HTTP","httpHeaders":[{"name":"X-Why","value":"a"},{"name":"X-Why","value":"b"}]}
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
