import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { pullOfShim, stuckOnShim } from '../../../src/inject/rules/image-pull.ts';
import { DELETING, ended, pod, running, statuses } from '../fixtures.ts';
import { SHIM, waitsFor, withInstaller } from './pulling-pods.ts';

const COPIED = ended(0, 1, { exitCode: 0 });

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
    assert.equal(stuckOnShim(withInstaller(COPIED, { containers: { app: [failing] } })), undefined);
    const initContainerStatuses = statuses({ own: [failing], [SHIM]: [waitsFor('PodInitializing')] });
    assert.equal(pullOfShim(withInstaller(failing, { status: { initContainerStatuses } })).type, 'pending');
    assert.equal(pullOfShim(withInstaller(failing, { metadata: DELETING })).type, 'pending');
    assert.equal(pullOfShim(pod({ containers: { app: [failing] } })), undefined);
  });

  it('is stuck if that container cannot start or fails, and has failed if the pod restarts nothing', () => {
    const crashed = ended(0, 1, { exitCode: 255 });
    const initContainerStatuses = statuses({ [SHIM]: [waitsFor('CrashLoopBackOff'), crashed] });
    const looping = withInstaller(crashed, { status: { initContainerStatuses } });
    assert.equal(stuckOnShim(looping).message, 'exit code 255');
    assert.equal(stuckOnShim(withInstaller(waitsFor('RunContainerError'))).reason, 'RunContainerError');
    const typeWith = (status) => pullOfShim(withInstaller(crashed, { status })).type;
    assert.equal(typeWith({ phase: 'Failed' }), 'failed');
    assert.equal(typeWith({ phase: 'Failed', reason: 'Evicted' }), 'pending');
  });

  it('has pulled once that container has run, and not when the kubelet gives it up', () => {
    assert.equal(pullOfShim(withInstaller(COPIED)).type, 'pulled');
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

  it("is stuck if the runtime cannot mount it, and not on the app's own faults", () => {
    const stuckOn = (message) =>
      stuckOnShim(withVolume({ app: [waitsFor('CreateContainerError', message)] }));
    assert.ok(stuckOn('failed to apply OCI options: failed to mkdir "": mkdir : no such file or directory'));
    assert.ok(!stuckOn('failed to generate spec: no command specified'));
  });

  it('has pulled only once a container that mounts it runs', () => {
    const creating = [waitsFor('ContainerCreating')];
    assert.equal(pullOfShim(withVolume({ app: creating, proxy: [running(0)] })).type, 'pending');
    assert.equal(pullOfShim(withVolume({ app: [running(0)], proxy: creating })).type, 'pulled');
  });
});
