metadata:
  labels: { lease-handoff.io/election: pre-stop }
spec:
  terminationGracePeriodSeconds: 300
  containers:
    - name: app
      env: [{ name: A, value: a }]
      lifecycle:
        preStop:
          exec: { command: [sh, -c, 'echo $(A)'] }
      resources:
        limits: { cpu: 1, memory: 128Mi, example.com/gpu: 1 }
        requests: { cpu: 100m }
