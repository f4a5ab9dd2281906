import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ApiError } from '../../../src/cluster/client/errors.ts';
import { WOKEN_ANNOTATION } from '../../../src/model/names.ts';
import { world } from './world.ts';

const RULE = { leases: 'ns/shard-*', apiVersion: 'example.com/v1', resource: 'widgets', namespace: 'ns' };

async function withWidgets(t, rule = {}, options = {}) {
  const w = await world(t, { config: JSON.stringify({ wake: [{ ...RULE, ...rule }] }), ...options });
  w.put('widgets', { metadata: { namespace: 'ns', name: 'plain' } });
  w.put('widgets', { metadata: { namespace: 'ns', name: 'marked', labels: { waits: 'yes' } } });
  w.put('widgets', { metadata: { namespace: 'other', name: 'far' } });
  const woken = () =>
    w
      .all('widgets')
      .flatMap(({ metadata }) => (metadata.annotations?.[WOKEN_ANNOTATION] ? metadata.name : []));
  const hold = (holder, name = 'shard-1') => w.write(holder, { name });
  await hold('a');
  return { ...w, woken, hold };
}

test("each release of a rule's Lease touches the objects of its namespace", async (t) => {
  const w = await withWidgets(t);
  await w.hold('');
  assert.deepEqual(w.woken(), ['plain', 'marked']);
  await w.hold('b');
  await w.hold('');
  assert.equal(await w.metric('lease_handoff_wakes_total'), 4);
});

test('a deleted Lease wakes only the objects that the selector matches', async (t) => {
  const w = await withWidgets(t, { selector: { matchExpressions: [{ key: 'waits', operator: 'Exists' }] } });
  w.put('leases', w.lease('shard-1'), 'DELETED');
  await w.step(0);
  assert.deepEqual(w.woken(), ['marked']);
});

test('a renewal, a new holder, a Lease that stays free and a Lease of another name wake nothing', async (t) => {
  const w = await withWidgets(t);
  await w.hold('a');
  await w.hold('b');
  await w.hold('', 'shard-2');
  await w.hold('', 'shard-2');
  await w.hold('a', 'unrelated');
  await w.hold('', 'unrelated');
  assert.deepEqual(w.woken(), []);
});

test('after a conflict, only the object that was missed is touched again', async (t) => {
  let conflicts = 1;
  const refuse = (verb, resource) => {
    if (verb === 'patch' && resource === 'widgets' && conflicts-- > 0)
      throw new ApiError(409, 'it has changed');
  };
  const w = await withWidgets(t, {}, { refuse });
  await w.hold('');
  assert.deepEqual(w.woken(), ['marked']);
  await w.step(1);
  assert.deepEqual(w.woken(), ['plain', 'marked']);
  assert.equal(await w.metric('lease_handoff_wakes_total'), 2);
});
