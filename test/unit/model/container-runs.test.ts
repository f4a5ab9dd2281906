import assert from 'node:assert/strict';
import { test } from 'node:test';
import { historiesOf, mayBeAlive } from '../../../src/model/container-runs.ts';
import { ended, pod, running, statuses, waiting } from '../fixtures.ts';

const [failed, done] = [ended(0, 1), ended(0, 1, { exitCode: 0 })];
const mayStart = (shape) => historiesOf(pod(shape))[0].mayStart;

for (const [restartPolicy, regular, init] of [
  ['Always', [true, true, true], [true, true, false]],
  ['OnFailure', [true, true, false], [true, true, false]],
  ['Never', [true, false, false], [true, false, false]],
]) {
  test(`under ${restartPolicy}, a waiting, failed or completed container may start as the kubelet would have it`, () => {
    const states = [waiting, failed, done];
    const asInit = (state) => ({
      spec: { restartPolicy, initContainers: [{ name: 'init' }] },
      status: { initContainerStatuses: statuses({ init: [state] }) },
    });
    assert.deepEqual(
      states.map((state) => mayStart({ containers: { app: [state] }, spec: { restartPolicy } })),
      regular,
    );
    assert.deepEqual(states.map(asInit).map(mayStart), init);
  });
}

test("one container's restart rules may restart the others", () => {
  const containers = [{ name: 'app' }, { name: 'trigger', restartPolicyRules: [{}] }];
  assert.equal(mayStart({ containers: { app: [done] }, spec: { restartPolicy: 'Never', containers } }), true);
});

test('a failed pod may be alive while any container was last seen running', () => {
  const alive = (containers) => mayBeAlive(pod({ containers, status: { phase: 'Failed' } }));
  assert.equal(alive({ app: [running(0)], proxy: [failed] }), true);
  assert.equal(alive({ app: [failed], proxy: [failed] }), false);
  assert.equal(alive({}), false);
});
