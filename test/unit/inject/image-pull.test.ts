import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { pullOfShim, pullsLike, stuckOnShim } from '../../../src/inject/rules/image-pull.ts';
import { DELETING, ended, pod, running, statuses } from '../fixtures.ts';
import { SHIM, waitsFor, withInstaller } from './pulling-pods.ts';

const withVolume = (containers, reference = 'shim:1') =>
  pod({
    containers,
    spec: {
      containers: [{ name: 'app', volumeMounts: [{ name: SHIM }] }, { name: 'proxy' }],
      volumes: [{ name: SHIM, image: { reference } }],
    },
  });

describe('a pod with the init container', () => {
  it("is stuck with the kubelet's reason, and its message on one line", () => {
    for (const reason of ['ErrImagePull', 'ImagePullBackOff', 'ErrImageNeverPull', 'InvalidImageName']) {
      const stuck = stuckOnShim(withInstaller(waitsFor(reason, 'not\n\u001bfound')));
      assert.partialDeepStrictEqual(stuck, { image: 'shim:1', reason, message: 'not found' });
    }
  });

  it("is not stuck on the app's image, on another init container's, or while it is deleted", () => {
    const failing = waitsFor('ErrImagePull');
    assert.equal(stuckOnShim(withInstaller(ended(0, 1), { containers: { app: [failing] } })), undefined);
    const initContainerStatuses = statuses({ own: [failing], [SHIM]: [waitsFor('PodInitializing')] });
    assert.equal(pullOfShim(withInstaller(failing, { status: { initContainerStatuses } })).type, 'pending');
    assert.equal(pullOfShim(withInstaller(failing, { metadata: DELETING })).type, 'pending');
    assert.equal(pullOfShim(pod({ containers: { app: [failing] } })), undefined);
  });

  it('has pulled once that container has run, and not when the kubelet gives it up', () => {
    assert.equal(pullOfShim(withInstaller(ended(0, 1))).type, 'pulled');
    const unknown = { terminated: { exitCode: 137, reason: 'ContainerStatusUnknown', startedAt: null } };
    assert.equal(pullOfShim(withInstaller(unknown)).type, 'pending');
  });
});

describe('a pod with the image volume', () => {
  const isStuck = (message, reference?) =>
    Boolean(stuckOnShim(withVolume({ app: [waitsFor('ErrImagePull', message)] }, reference)));

  it('is stuck if the message names our image, however it is spelt', () => {
    assert.ok(isStuck('Back-off pulling image "shim:1"'));
    assert.ok(isStuck('failed to pull and unpack image "docker.io/library/shim:1": not found'));
    assert.ok(isStuck('initializing source docker://r.test/shim:latest: denied', 'r.test/shim'));
    assert.ok(isStuck('image pull failed for shim:1 because the registry is unavailable'));
  });

  it("is not stuck on an app's image of a similar name", () => {
    for (const image of ['app:1', 'shim:10', 'my-shim:1', 'r.test/shim:1']) {
      assert.ok(!isStuck(`Back-off pulling image "${image}"`), image);
    }
  });

  it('has pulled only once a container that mounts it runs', () => {
    const creating = [waitsFor('ContainerCreating')];
    assert.equal(pullOfShim(withVolume({ app: creating, proxy: [running(0)] })).type, 'pending');
    assert.equal(pullOfShim(withVolume({ app: [running(0)], proxy: creating })).type, 'pulled');
  });
});

it('a pod speaks for the next only if it has their image, pull policy and pull secrets', () => {
  const source = { image: 'shim:1', pullPolicy: 'IfNotPresent', pullSecrets: ['own', 'ours'] };
  assert.ok(pullsLike(source, { image: 'shim:1', pullSecrets: ['ours'] }));
  for (const change of [{ image: 'shim:2' }, { pullPolicy: 'Always' }, { pullSecrets: ['new'] }]) {
    assert.ok(!pullsLike(source, { image: 'shim:1', ...change }));
  }
  assert.ok(pullsLike({ ...source, pullPolicy: 'Always' }, { image: 'shim:1', pullPolicy: 'IfNotPresent' }));
  assert.ok(!pullsLike({ ...source, pullPolicy: 'Never' }, { image: 'shim:1' }));
});
