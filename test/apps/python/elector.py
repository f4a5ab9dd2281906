"""A stock elector on the official Python client. It takes the flags and logs the events of test/apps/client-go."""

import argparse
import itertools
import json
import os
import signal
import sys
import threading
import time

from kubernetes import client, config
from kubernetes.leaderelection import electionconfig, leaderelection
from kubernetes.leaderelection.resourcelock.configmaplock import ConfigMapLock
from kubernetes.leaderelection.resourcelock.leaselock import LeaseLock

NAMESPACE, POD = os.environ["POD_NAMESPACE"], os.environ["POD_NAME"]
LOCKS = {"Lease": LeaseLock, "ConfigMap": ConfigMapLock}


def parse_flags():
    parser = argparse.ArgumentParser()
    parser.add_argument("--locks", default="lock")
    parser.add_argument("--lock-kind", choices=LOCKS, default="Lease")
    for flag in ("--lease-duration", "--renew-deadline", "--retry-period", "--drain"):
        parser.add_argument(flag, type=lambda text: int(text.removesuffix("s")), required=True)
    return parser.parse_args()


def log(event, **fields):
    # One write, so that two threads cannot mix their lines.
    sys.stdout.write(json.dumps({"msg": event, **fields}) + "\n")
    sys.stdout.flush()


def end(code):
    log("exit", code=code)
    os._exit(code)


def lead(lock):
    log("leading")
    core = client.CoreV1Api()
    for n in itertools.count(1):
        try:
            core.patch_namespaced_config_map(f"writes-{lock}", NAMESPACE, {"data": {"pod": POD, "n": str(n)}})
        except client.ApiException as error:
            log("write-refused", error=str(error))
        time.sleep(0.2)


def lost():
    log("lost")
    end(1)


def main():
    flags = parse_flags()
    signal.signal(signal.SIGTERM, lambda *_: threading.Timer(flags.drain, end, [0]).start())
    config.load_incluster_config()
    election = electionconfig.Config(
        LOCKS[flags.lock_kind](flags.locks, NAMESPACE, POD),
        lease_duration=flags.lease_duration,
        renew_deadline=flags.renew_deadline,
        retry_period=flags.retry_period,
        onstarted_leading=lambda: lead(flags.locks),
        onstopped_leading=lost,
    )
    log("started")
    leaderelection.LeaderElection(election).run()


if __name__ == "__main__":
    main()
