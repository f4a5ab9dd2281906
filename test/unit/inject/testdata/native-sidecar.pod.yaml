metadata:
  labels: { lease-handoff.io/election: pre-stop }
  annotations: { lease-handoff.io/container: elector }
spec:
  initContainers:
    - name: migrate
    - name: elector
      restartPolicy: Always
  containers:
    - name: app
      lifecycle:
        preStop:
          sleep: { seconds: 5 }
