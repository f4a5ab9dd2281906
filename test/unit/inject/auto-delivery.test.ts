import assert from 'node:assert/strict';
import { EventEmitter } from 'node:events';
import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { pino } from 'pino';
import { AutoDelivery } from '../../../src/inject/auto-delivery.ts';
import { pod } from './pods.ts';

const CURRENT = ['a', 'v1.35.2-eks-1', 'containerd://2.1.4'];

/** `rows` are the nodes, one on each page. An Error among them is thrown. */
async function surveyed(t, gitVersion: string, rows: any[]) {
  const columnDefinitions = ['Name', 'Version', 'Container-Runtime'].map((name) => ({ name }));
  const api = {
    call: async () => ({ gitVersion }),
    async *pages() {
      for (const cells of rows) {
        if (cells instanceof Error) throw cells;
        yield { columnDefinitions, rows: [{ cells }] };
      }
    },
  };
  const cache = Object.assign(new EventEmitter(), { pods: new Map() });
  const auto = new AutoDelivery({ api, cache, log: pino({ enabled: false }) } as any);
  auto.start(t.signal);
  await setImmediate();
  return { auto, cache };
}

for (const [title, version, rows, delivery] of [
  ['a current cluster', 'v1.35.0', [CURRENT, ['b', 'v1.36.0', 'cri-o://1.36.0']], 'image-volume'],
  ['an older API server', 'v1.34.9', [CURRENT], 'init-container'],
  ['one older kubelet', 'v1.35.0', [CURRENT, ['b', 'v1.34.0', 'containerd://2.1.4']], 'init-container'],
  ['one older runtime', 'v1.35.0', [CURRENT, ['b', 'v1.35.0', 'containerd://2.0.9']], 'init-container'],
  ['a virtual node', 'v1.35.0', [CURRENT, ['b', 'v1.35.0', '<unknown>']], 'init-container'],
  ['no node', 'v1.35.0', [], 'init-container'],
  ['a list that breaks off', 'v1.35.0', [CURRENT, new Error('gone')], 'init-container'],
] as const) {
  test(`auto with ${title}: ${delivery}`, async (t) => {
    assert.equal((await surveyed(t, version, [...rows])).auto.for(pod()), delivery);
  });
}

test('auto gives the init container to a pod with a RuntimeClass, and to all once a volume was dropped', async (t) => {
  const { auto, cache } = await surveyed(t, 'v1.35.0', [CURRENT]);
  assert.equal(auto.for(pod({ runtimeClassName: 'gvisor' })), 'init-container');
  for (const missedInjection of [false, true]) {
    cache.pods.set('a', { pod: { injection: { step: 'image-volume' }, missedInjection } });
    cache.emit('pod', { metadata: { uid: 'a' } });
    assert.equal(auto.for(pod()), missedInjection ? 'init-container' : 'image-volume');
  }
});
