# On the host's network, where every pod goes by its node's name.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: announcer
  namespace: kube-system
spec:
  selector:
    matchLabels: {app: announcer}
  template:
    metadata:
      labels:
        app: announcer
    spec:
      hostNetwork: true
      serviceAccountName: announcer
      tolerations:
      - operator: Exists
      containers:
      - name: announcer
        image: example.com/announcer:3
        env:
        - name: ADDRESS
          value: "192.0.2.10"
        - name: ELECT
          value: 'on'
        securityContext:
          capabilities:
            add:
            - NET_ADMIN
