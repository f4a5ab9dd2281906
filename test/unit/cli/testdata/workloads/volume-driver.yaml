# Several containers that may lead, a native sidecar, and credentials for a storage system.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: volume-driver
  namespace: storage
spec:
  selector:
    matchLabels:
      app: volume-driver
  template:
    metadata:
      labels:
        app: volume-driver
    spec:
      serviceAccountName: volume-driver
      securityContext:
        runAsUser: 2000
        fsGroup: 2000
      initContainers:
        - name: log-shipper
          image: example.com/log-shipper:1
          restartPolicy: Always
      containers:
        - name: driver
          image: example.com/volume-driver:5
          volumeMounts:
            - name: socket
              mountPath: /socket
        - name: attacher
          image: example.com/attacher:5
          args:
            - --csi-address=/socket/driver
          volumeMounts:
            - name: socket
              mountPath: /socket
      volumes:
        - name: socket
          emptyDir: {}
