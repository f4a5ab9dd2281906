import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Elector } from '../../lab/elector.ts';

const WAIT = { timeout: 20, every: 1 };

const podOf = (name, app, ready = 'True') => ({
  metadata: { namespace: 'shop', name, uid: name, labels: { app } },
  status: { conditions: [{ type: 'Ready', status: ready }] },
});

/** The workload `web`, and a function that records a write by each named pod in turn. */
function workload(...pods) {
  const writes = [];
  const history = { writes: () => writes, current: () => pods, lease: () => undefined };
  const web = new Elector(history, { metadata: { namespace: 'shop' } }, { name: 'web' });
  return { web, write: (...names) => writes.push(...names.map((pod) => ({ pod }))) };
}

test('a leader is found although a pod of another workload always writes just after it', async () => {
  const [ours, other] = [podOf('a', 'web'), podOf('b', 'other')];
  const { web, write } = workload(ours, other);
  const leader = web.leader('lock', WAIT);
  write('a', 'b', 'a', 'b');
  assert.equal(await leader, ours);
});

test('a successor is found although the old leader always writes just after it', async () => {
  const [old, next] = [podOf('a', 'web'), podOf('b', 'web')];
  const { web, write } = workload(old, next);
  const successor = web.successor(old, 'lock', WAIT);
  write('b', 'a', 'b', 'a');
  assert.equal(await successor, next);
});

test('a write from before the call makes no leader', async () => {
  const { web, write } = workload(podOf('a', 'web'), podOf('b', 'other'));
  write('a');
  const leader = web.leader('lock', WAIT);
  write('b');
  await assert.rejects(leader, /the last writer is b/);
});

test('a replica that has been replaced is not the leader while its successor is unready', async () => {
  const { web, write } = workload(podOf('a', 'web'), podOf('b', 'web', 'False'));
  const leader = web.leader('lock', WAIT);
  write('a', 'b');
  await assert.rejects(leader, /the last writer is b/);
});
