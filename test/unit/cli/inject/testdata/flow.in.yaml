apiVersion: batch/v1
kind: CronJob
metadata: { name: nightly }
spec:
    jobTemplate:
        spec:
            template:
                metadata: {labels: {app: nightly}}
                spec:
                    volumes: [
                        {name: tmp, emptyDir: {}}, # scratch
                    ]
                    containers:
                        - {name: job, env: [], lifecycle: {preStop: {exec: {command: [sh, -c, 'sleep 1']}}}}
