import assert from 'node:assert/strict';
import { describe, type TestContext } from 'node:test';
import {
  busyboxImage,
  deletePod,
  type ElectorOptions,
  type History,
  type Json,
  labTest,
  signalContainer,
  until,
} from '../lab/index.ts';

const GRACE = 5;
const RESTRICTED = {
  runAsNonRoot: true,
  runAsUser: 65532,
  readOnlyRootFilesystem: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};
const IGNORES_SIGTERM = `trap 'echo {\\"msg\\":\\"sigterm\\"}' TERM; while :; do sleep 1000 & wait $!; done`;

const waiting = (options: ElectorOptions, edit?: (spec: Json) => void): ElectorOptions => ({
  ...{ mode: 'after-exit', annotations: { wait: '60s' }, ...options },
  patch: ({ spec }) => {
    spec.terminationGracePeriodSeconds = GRACE;
    edit?.(spec);
  },
});

/** Waits for the end of the container's first run. The kubelet cuts that time to whole seconds. */
async function endOf(history: History, pod: Json, name = 'app'): Promise<number> {
  const { finishedAt } = await until(
    `the end of ${name}`,
    () =>
      history
        .changes('pods', pod.metadata.name)
        .flatMap(({ object: { status } }) => [status.containerStatuses, status.initContainerStatuses].flat())
        .filter((status) => status?.name === name)
        .map(({ state, lastState }) => lastState.terminated ?? state.terminated)
        .find(Boolean),
    { timeout: 100_000 },
  );
  return Date.parse(finishedAt);
}

function sigtermOf(history: History, pod: Json, name = 'app'): number {
  const line = history.logged(pod, 'sigterm').find(({ container }) => container === name);
  assert.ok(line, `${name} got no SIGTERM`);
  return line.at;
}

/** `from` is when the kubelet would have begun to count. */
function assertLived(t: TestContext, name: string, from: number, end: number, expected: number): void {
  const seconds = (end - from) / 1000;
  const message = `${name} ended after ${seconds} s, for a period of ${expected} s`;
  t.diagnostic(message);
  // The promise of 2 s is for Go. A shell dies at the first timer tick that finds it running.
  const slack = /follower|native/.test(name) ? 10 : 2;
  assert.ok(seconds > expected - 2 && seconds < expected + slack, message);
}

describe("a wait leaves the app's own grace period as it was", { concurrency: true }, () => {
  labTest(
    'a leader that stops renewing at SIGTERM is killed before its lease expires',
    async ({ deploy, history }, t) => {
      const web = await deploy(waiting({ timings: [12, 8, 1], drain: 45, flags: { 'stop-renewing': true } }));
      const { leader } = await web.settled();
      await deletePod(leader);
      const end = await endOf(history, leader);
      await web.successor(leader);
      await history.assertOneWriter();
      assertLived(t, 'the leader', sigtermOf(history, leader), end, GRACE);
    },
  );

  labTest(
    'the liveness kill of a hung leader takes no longer, and spares its next run',
    async ({ deploy, history }, t) => {
      const livenessProbe = {
        httpGet: { path: '/healthz', port: 8080 },
        periodSeconds: 1,
        timeoutSeconds: 2,
      };
      const startupProbe = { ...livenessProbe, failureThreshold: 60 };
      const web = await deploy(
        waiting({ replicas: 1 }, (spec) =>
          Object.assign(spec.containers[0], { livenessProbe, startupProbe }),
        ),
      );
      const { leader } = await web.settled();
      await signalContainer(leader, 'STOP');
      const end = await endOf(history, leader);
      const killing = await until('the Event', () => history.events('Killing')[0]);
      assertLived(t, 'the leader', Date.parse(killing.firstTimestamp), end - 1000, GRACE);

      const next = await until('the next run', () => history.logged(leader, 'started')[1]);
      await until('a later write', () =>
        history.writes().some(({ at }) => at > next.at + (GRACE + 1) * 1000),
      );
      assert.equal(history.pod(leader).status.containerStatuses[0].restartCount, 1);
    },
  );

  labTest(
    'every container of a restricted standby or leader ends in time, though it ignores SIGTERM',
    { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
    async ({ deploy, history }, t) => {
      const shell = { image: await busyboxImage(), command: ['/bin/sh', '-c', IGNORES_SIGTERM] };
      const web = await deploy(
        waiting({ kind: 'StatefulSet', flags: { 'ignore-sigterm': true } }, (spec) => {
          spec.containers.push({ name: 'follower', ...shell });
          spec.initContainers = [{ name: 'native', restartPolicy: 'Always', ...shell }];
          for (const each of [...spec.containers, ...spec.initContainers]) each.securityContext = RESTRICTED;
        }),
      );
      const { leader, standbys } = await web.settled();
      const pods = { leader, standby: standbys[0] };
      await Promise.all(Object.values(pods).map((pod) => deletePod(pod)));
      for (const [role, pod] of Object.entries(pods)) {
        for (const name of ['app', 'follower', 'native']) {
          const end = await endOf(history, pod, name);
          // A native sidecar gets SIGTERM when the others have ended, and the kubelet gives it 2 s more.
          const [counted, seconds] = name === 'native' ? ['app', GRACE + 2] : [name, GRACE];
          assertLived(t, `the ${role}'s ${name}`, sigtermOf(history, pod, counted), end + 500, seconds);
        }
      }
    },
  );

  labTest(
    'a deletion with a longer period is honoured, in a leader and in a standby',
    async ({ deploy, history }) => {
      const drain = GRACE + 4;
      const follower = {
        ...{ name: 'follower', image: await busyboxImage() },
        command: ['/bin/sh', '-c', `trap 'sleep ${drain}; exit 0' TERM; sleep 1000 & wait`],
      };
      const web = await deploy(
        waiting(
          { mode: 'pre-stop', drain, flags: { 'standby-drains': true, 'exit-on-loss': false } },
          (spec) => spec.containers.push(follower),
        ),
      );
      const { leader, standbys } = await web.settled();
      const pods = [leader, ...standbys];
      await Promise.all(pods.map((pod) => deletePod(pod, { gracePeriodSeconds: 300 })));
      for (const pod of pods) {
        await web.gone(pod);
        const { status } = history.changes('pods', pod.metadata.name).at(-1).object;
        assert.deepEqual(
          status.containerStatuses.map(({ state }) => state.terminated?.exitCode),
          [0, 0],
        );
        await until('its Leader to go', () => !history.leaderRecord(pod));
      }
    },
  );
});
