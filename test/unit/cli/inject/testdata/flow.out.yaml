apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
    jobTemplate:
        spec:
            template:
                metadata: {labels: {app: nightly, lease-handoff.io/election: pre-stop}}
                spec:
                    volumes: [{name: tmp, emptyDir: {}}, {name: lease-handoff-shim, emptyDir: {medium: Memory, sizeLimit: 16Mi}}] # scratch
                    containers:
                        - {name: job, env: [{name: LEASE_HANDOFF_POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}], lifecycle: {preStop: {exec: {command: [/.lease-handoff/shim, pre-stop, --grace=30, --, sh, -c, 'sleep 1']}}}, volumeMounts: [{name: lease-handoff-shim, mountPath: /.lease-handoff, readOnly: true}]}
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
