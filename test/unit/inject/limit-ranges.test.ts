import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pino } from 'pino';
import { LimitRanges } from '../../../src/inject/limit-ranges.ts';
import { mockServer } from '../cluster/client/mock-server.ts';

test('LimitRanges are unknown until they are listed, also while the list is forbidden', async (t) => {
  const { api, next } = await mockServer(t);
  const ranges = new LimitRanges(api, ['team'], pino({ level: 'silent' }));
  t.after(() => ranges.stop());
  ranges.start();

  (await next()).answer({ message: 'forbidden' }, 403);
  const retry = await next();
  assert.equal(ranges.in('team'), undefined);

  const limits = [{ type: 'Container', min: { memory: '64Mi' } }];
  const items = [{ metadata: { namespace: 'team', uid: 'a' }, spec: { limits } }];
  retry.answer({ metadata: { resourceVersion: '1' }, items });
  (await next()).response.end();
  await next();
  assert.deepEqual([ranges.in('team'), ranges.in('other')], [limits, undefined]);
});
