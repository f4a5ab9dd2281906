metadata:
  labels: { lease-handoff.io/election: pre-stop }
spec:
  containers:
    - name: app
      ports: [{ name: admin, containerPort: 9000 }]
      lifecycle:
        preStop:
          httpGet:
            port: admin
            path: /drain?wait=1
            httpHeaders: [{ name: X-Why, value: a }, { name: X-Why, value: b }]
