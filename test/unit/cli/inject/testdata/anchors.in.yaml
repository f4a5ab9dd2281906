apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  labels: &labels
    app: db
    backup: "no"
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - &base
          name: a
          image: db
          env: &env
            - { name: MODE, value: "0440" }
        - <<: *base
          name: b
      initContainers:
        - name: prepare
          image: db
          env: *env # must not gain a variable
        - <<: *base
          name: migrate
