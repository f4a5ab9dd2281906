import assert from 'node:assert/strict';
import { test } from 'node:test';
import { PodCache } from '../../../src/cluster/cache/pods.ts';
import { ended, pod, running, settings, UUID, waiting } from '../fixtures.ts';
import { mockClocks } from '../clocks.ts';

const version = (resourceVersion, { mode = 'after-exit', ...more } = {}) =>
  pod({ ...more, metadata: { resourceVersion, labels: { 'lease-handoff.io/election': mode } } });
const UID = version('1').metadata.uid;

test("a deleted pod's last status is kept for a minute", (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const cache = new PodCache([], () => {});
  const last = version('2', { containers: { app: [ended(0, 9)] } });
  cache.accept(undefined, version('1'));
  cache.accept(version('1'), undefined, last);
  t.mock.timers.tick(59_999);
  const [known] = cache.namesakes(`web-abc12_${UUID}`);
  assert.equal(known.pod, last);
  assert.ok(known.goneAt);
  t.mock.timers.tick(1);
  assert.deepEqual([cache.all(), cache.namesakes('web-abc12')], [[], []]);
});

test('an end that the kubelet has reported is kept when its status forgets it', () => {
  const [first, second] = [ended(0, 9), ended(10, 19)];
  const lastStateAfter = (field, ...runs) => {
    const cache = new PodCache([], () => {});
    runs.forEach(([restartCount, state, lastState], index) => {
      const status = { containerStatuses: [], [field]: [{ name: 'app', restartCount, state, lastState }] };
      cache.accept(index > 0 ? cache.get(UID).pod : undefined, version(String(index + 1), { status }));
    });
    return cache.get(UID).pod.status[field][0].lastState;
  };
  for (const field of ['containerStatuses', 'initContainerStatuses']) {
    const after = (...runs) => lastStateAfter(field, ...runs);
    assert.equal(after([0, first], [1, running(10)]), first);
    assert.equal(after([0, first], [1, running(10)], [1, running(10)]), first);
    assert.equal(after([1, second, first], [2, running(20)]), second);
    assert.equal(after([1, waiting, second], [2, running(30)]), second);
    assert.equal(after([0, running(0)], [1, running(10)]), undefined);
    assert.equal(after([1, running(10), first], [2, running(20)]), undefined);
    assert.equal(after([0, first], [2, running(20)]), undefined);
  }
});

test('with two watches the newer state wins, and the pod is gone once both say so', () => {
  const cache = new PodCache([], () => {});
  cache.accept(undefined, version('10'));
  cache.accept(undefined, version('9'));
  assert.equal(cache.get(UID).pod.metadata.resourceVersion, '10');
  cache.accept(version('9'), undefined);
  assert.equal(cache.get(UID).goneAt, undefined);
  cache.accept(version('10'), undefined);
  assert.ok(cache.get(UID).goneAt);
});

test('a pod that is disabled is dropped at once', () => {
  const cache = new PodCache([], () => {});
  cache.accept(undefined, version('1'));
  cache.accept(version('1'), version('2', { mode: 'disabled' }));
  assert.deepEqual(cache.all(), []);
});

test('an announced removal lapses unless the pod goes', (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const cache = new PodCache([], () => {});
  const renewals = new Map();
  cache.accept(undefined, version('1'));
  cache.noteRemoval(UID, renewals);
  t.mock.timers.tick(5000);
  assert.equal(cache.get(UID).renewalsAtRemoval, undefined);

  cache.noteRemoval(UID, renewals);
  cache.accept(version('1'), undefined);
  t.mock.timers.tick(5000);
  assert.equal(cache.get(UID).renewalsAtRemoval, renewals);
});

test('a pod that loses the label disabled is back in its target, whichever watch says so last', () => {
  const target = { namespace: 'ns', selector: {}, static: false, settings: settings() };
  const cache = new PodCache([target], () => {});
  const disabled = version('1', { mode: 'disabled' });
  cache.accept(undefined, disabled);
  cache.accept(undefined, disabled);
  cache.accept(disabled, pod({ metadata: { resourceVersion: '2', labels: {} } }));
  cache.accept(disabled, undefined, version('2', { mode: 'disabled' }));
  assert.equal(cache.get(UID).settings, target.settings);
});

test('a pod that left the watches and came back is kept for a whole minute after its deletion', (t) => {
  mockClocks(t, { apis: ['Date', 'setTimeout'], now: 1 });
  const cache = new PodCache([], () => {});
  cache.accept(undefined, version('1'));
  cache.accept(version('1'), undefined);
  cache.accept(undefined, version('2'));
  t.mock.timers.tick(59_000);
  cache.accept(version('2'), undefined, version('3'));
  t.mock.timers.tick(59_000);
  assert.ok(cache.get(UID));
  t.mock.timers.tick(1000);
  assert.equal(cache.get(UID), undefined);
});

test('a deleted pod is kept while it holds a lock, for ten minutes at most', (t) => {
  mockClocks(t, { apis: ['Date', 'setTimeout'] });
  let holds = true;
  const caches = [() => holds, () => true].map((holdsLock) => new PodCache([], () => {}, { holdsLock }));
  const keptAfter = (seconds) => {
    for (let passed = 0; passed < seconds; passed += 10) t.mock.timers.tick(10_000);
    return caches.map((cache) => cache.all().length);
  };
  for (const cache of caches) {
    cache.accept(undefined, version('1'));
    cache.accept(version('1'), undefined);
  }
  assert.deepEqual(keptAfter(300), [1, 1]);
  holds = false;
  assert.deepEqual(keptAfter(290), [0, 1]);
  assert.deepEqual(keptAfter(10), [0, 0]);
});
