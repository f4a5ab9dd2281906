# It works on another cluster, and has no token for this one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleet-scheduler
  namespace: fleet
spec:
  selector:
    matchLabels:
      app: fleet-scheduler
  template:
    metadata:
      labels:
        app: fleet-scheduler
    spec:
      automountServiceAccountToken: false
      containers:
        - name: scheduler
          image: example.com/fleet-scheduler:2
          command:
            - /scheduler
            - --kubeconfig=/hub/config
          volumeMounts:
            - name: hub
              mountPath: /hub
      volumes:
        - name: hub
          secret:
            secretName: hub
            defaultMode: 0440
