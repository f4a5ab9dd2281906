metadata:
  labels: { lease-handoff.io/election: pre-stop }
spec:
  hostNetwork: true
  securityContext: { runAsUser: 0 }
  containers:
    - name: app
      lifecycle:
        preStop:
          sleep: { seconds: 5 }
