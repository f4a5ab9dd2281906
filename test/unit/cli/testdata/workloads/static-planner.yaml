# A static pod, as the API server shows its mirror.
apiVersion: v1
kind: Pod
metadata:
  name: planner-control-1
  namespace: kube-system
  uid: 5d0c1f0e-7a52-4c0b-9d3e-2f6a8b1c4e77
  labels:
    component: planner
  annotations:
    kubernetes.io/config.hash: 0f1e2d3c4b5a69788796a5b4c3d2e1f0
    kubernetes.io/config.mirror: 0f1e2d3c4b5a69788796a5b4c3d2e1f0
    kubernetes.io/config.source: file
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: control-1
    controller: true
    uid: 9b7e4a10-3c6d-4f28-8a51-6e0d2c9f1b34
spec:
  nodeName: control-1
  hostNetwork: true
  containers:
  - name: planner
    image: example.com/planner:1
    command:
    - planner
    - --kubeconfig=/etc/planner.conf
    volumeMounts:
    - name: login
      mountPath: /etc/planner.conf
  volumes:
  - name: login
    hostPath:
      path: /etc/planner.conf
