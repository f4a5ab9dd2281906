# Its grace period leaves no time for a hook.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: &name queue
  namespace: queues
spec:
  serviceName: *name
  replicas: 3
  selector:
    matchLabels:
      app: *name
  template:
    metadata:
      labels:
        app: *name
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: *name
        image: example.com/queue:9   # The comment is set off by several spaces.
