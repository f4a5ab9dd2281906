import assert from 'node:assert/strict';
import { test } from 'node:test';
import { judgePull, pullPod } from '../../../../src/cli/check/checks/image-pull.ts';
import { ended } from '../../fixtures.ts';
import { waitsFor, withInstaller } from '../../inject/pulling-pods.ts';

const DONE = ended(0, 1, { exitCode: 0, reason: 'Completed' });
const told = (pod) => {
  const { result, message } = judgePull(pod);
  return result === 'pending' ? message : `${result}: ${message}`;
};

test('the pod gets the image, policy and secrets of the install, by either delivery', () => {
  const shim = { image: 'shim:1', pullPolicy: 'Always', pullSecrets: ['regcred'] };
  assert.partialDeepStrictEqual(pullPod(shim, 'home').spec, {
    initContainers: [{ image: 'shim:1', imagePullPolicy: 'Always' }],
    imagePullSecrets: [{ name: 'regcred' }],
  });
  const { spec } = pullPod({ ...shim, delivery: 'image-volume' }, 'home');
  assert.equal(spec.initContainers, undefined);
  assert.deepEqual(spec.volumes[0].image, { reference: 'shim:1', pullPolicy: 'Always' });
});

test('only a shim that has run passes, and the message says how little that proves', () => {
  assert.match(told(withInstaller(DONE)), /^a pod in ns on node node-1 has not run the shim$/);
  assert.match(
    told(withInstaller(DONE, { containers: { probe: [DONE] } })),
    /^ok: .* on node node-1 ran the shim from shim:1, with no pull secret\. No other node.*had the image already/,
  );
});

test('an image that is pulled but does not run fails', () => {
  assert.match(told(withInstaller(ended(0, 0, { exitCode: 255 }))), /^failed: .* cannot run .*exit code 255/);
  assert.match(told(withInstaller(waitsFor('CreateContainerConfigError', 'root'))), /^failed: .*: root\)/);
});

test('a pod that the kubelet ends, or that finds no node, proves nothing', () => {
  const evicted = withInstaller(ended(0, 0), { status: { phase: 'Failed', reason: 'Evicted' } });
  assert.match(told(evicted), /^warning: .* not proven: .*Evicted/);
  const status = { conditions: [{ type: 'PodScheduled', status: 'False', message: '0/1 nodes' }] };
  assert.equal(
    told(withInstaller(undefined, { spec: { nodeName: undefined }, status })),
    'no node has taken the pod (0/1 nodes)',
  );
});
