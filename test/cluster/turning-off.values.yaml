targets:
  - namespace: turned-off
    selector: { matchLabels: { app: web } }
    election: pre-stop
