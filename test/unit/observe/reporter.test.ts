import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { Metrics } from '../../../src/observe/metrics.ts';
import { Reporter } from '../../../src/observe/reporter.ts';
import { claim, lock, pod } from '../fixtures.ts';

const FENCED = { reason: 'fenced' };

/** Two replicas that share the API server, the log and the metrics. */
function replicas({ forbidden = false } = {}) {
  const [events, lines, calls] = [[], [], []];
  const api = {
    get: async () => ({ metadata: { uid: 'uid-web' } }),
    async create(path, event) {
      calls.push(path);
      if (forbidden) throw new ApiError(403, 'it is forbidden');
      if (events.some(({ metadata }) => metadata.name === event.metadata.name))
        throw new ApiError(409, 'it exists');
      events.push(event);
    },
  };
  const log = pino({}, { write: (line) => lines.push(JSON.parse(line)) });
  const metrics = new Metrics(new Registry());
  const counted = async () =>
    (await metrics.handoffs.get()).values.reduce((sum, { value }) => sum + value, 0);
  const [a, b] = [new Reporter(api, log, metrics), new Reporter(api, log, metrics)];
  return { a, b, events, lines, calls, counted };
}

test('of two replicas, one reports a decision: on the lock, on the pod, in the log and in the count', async () => {
  const { a, b, events, lines, counted } = replicas();
  assert.equal(await a.report(claim(), 'released', FENCED), true);
  assert.equal(await b.report(claim(), 'released', FENCED), false);
  assert.deepEqual(
    events.map(({ reason, involvedObject }) => [reason, involvedObject.uid]),
    [
      ['LockReleased', 'uid-lock'],
      ['LockReleased', 'uid-web-abc12'],
    ],
  );
  assert.match(events[0].message, /ns\/lock, held by pod ns\/web-abc12: /);
  assert.deepEqual(
    lines.map(({ outcome, pod }) => [outcome, pod]),
    [['released', 'ns/web-abc12']],
  );
  assert.equal(await counted(), 1);
});

test('a repeat makes no call, but a new acquisition or another reason is reported', async () => {
  const { a, calls } = replicas();
  await a.report(claim(), 'not-released', { reason: 'no-proof' });
  assert.equal(await a.report(claim(), 'not-released', { reason: 'no-proof' }), false);
  assert.equal(calls.length, 2);
  assert.equal(await a.report(claim(), 'not-released', { reason: 'mark-late' }), true);
  assert.equal(
    await a.report(claim(pod(), [lock({ acquired: 50 })]), 'not-released', { reason: 'no-proof' }),
    true,
  );
});

test('a withdrawal is reported once, even if the replicas see different causes', async () => {
  const { a, b } = replicas();
  assert.equal(await a.report(claim(), 'withdrawn', { reason: 'wait-over' }), true);
  assert.equal(await b.report(claim(), 'withdrawn', { reason: 'retake-overdue' }), false);
});

test('a decision is still logged and counted where Events are forbidden', async () => {
  const { a, lines, counted } = replicas({ forbidden: true });
  assert.equal(await a.report(claim(), 'released', FENCED), true);
  assert.equal(lines.filter(({ outcome }) => outcome === 'released').length, 1);
  assert.equal(await counted(), 1);
});

test('a lock that is kept gives a Warning, unless its holder has simply resumed', async () => {
  const { a, events } = replicas();
  await a.report(claim(), 'not-released', { reason: 'no-proof' });
  await a.report(claim(), 'not-released', { reason: 'renewed-after-exit' });
  assert.deepEqual(
    events.map(({ type }) => type),
    ['Warning', 'Warning', 'Normal', 'Normal'],
  );
});

test('the deletion of a stranded leader shows on its Deployment too, and is counted once', async () => {
  const { a, b, events, counted } = replicas();
  const stranded = pod();
  stranded.metadata.labels = { 'pod-template-hash': '5d8f' };
  stranded.metadata.ownerReferences = [
    { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web-5d8f', uid: 'uid-set', controller: true },
  ];
  for (const replica of [a, b]) await replica.report(claim(stranded), 'replaced', { reason: 'node-lost' });
  assert.deepEqual(
    events.map(({ reason, involvedObject: { kind, uid } }) => `${reason} ${kind} ${uid}`),
    ['Lease uid-lock', 'Pod uid-web-abc12', 'Deployment uid-web'].map((on) => `LeaderReplaced ${on}`),
  );
  assert.match(events[2].message, /: Deleted, to be replaced on another node, after .* \[node-lost]$/);
  assert.equal(await counted(), 1);
});

test('observe mode does not say that it released', async () => {
  const { a, events } = replicas();
  await a.report(claim(pod(), [lock()], { mode: 'observe' }), 'would-release', FENCED);
  assert.match(events[0].message, /: Left alone in observe mode\./);
});

test('the oldest decisions are forgotten, so that memory stays bounded', async () => {
  const first = claim();
  const quiet = new Reporter(
    { create: async () => {} },
    pino({ level: 'silent' }),
    new Metrics(new Registry()),
  );
  for (let i = 0; i <= 5000; i++) await quiet.report({ ...first, acquiredAt: i }, 'released', FENCED);
  assert.equal(await quiet.report({ ...first, acquiredAt: 1 }, 'released', FENCED), false);
  assert.equal(await quiet.report({ ...first, acquiredAt: 0 }, 'released', FENCED), true);
});

test('a warning about a pod is given once for each reason', async () => {
  const { a, b, lines } = replicas();
  await a.warnOfPod(pod(), 'First', 'one');
  await b.warnOfPod(pod(), 'First', 'one');
  await b.warnOfPod(pod(), 'Second', 'two');
  assert.deepEqual(
    lines.map(({ msg }) => msg),
    ['one', 'two'],
  );
});
