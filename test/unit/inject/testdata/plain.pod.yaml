metadata:
  labels: { lease-handoff.io/election: pre-stop }
spec:
  containers:
    - name: app
