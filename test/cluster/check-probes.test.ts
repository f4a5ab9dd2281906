/** The checks that can be given settings of their own, so that the lab's install stays as it is. */
import assert from 'node:assert/strict';
import { after, describe } from 'node:test';
import { parseConfig } from '../../src/model/config/parse.ts';
import { stuckOnShim } from '../../src/inject/rules/image-pull.ts';
import { checkImagePull, pullJob, pullPod } from '../../src/cli/check/checks/image-pull.ts';
import { checkTargets } from '../../src/cli/check/checks/targets.ts';
import { connect } from '../../src/cluster/client/connect.ts';
import { hasImageVolumes } from '../lab/image-volumes.ts';
import { api, buildShimImage, busyboxImage, labTest, path, PRODUCT, until } from '../lab/index.ts';
import { loopbackKubeconfig } from '../lab/loopback.ts';

const admin = connect({ kubeconfig: await loopbackKubeconfig() });
const nobody = connect({ kubeconfig: await loopbackKubeconfig('nobody') });
const SHIM = { image: (await buildShimImage()).name, pullPolicy: 'Never' };

async function told(check, values, context = {}) {
  const { result, message } = await check({
    api: admin,
    install: { namespace: PRODUCT, config: parseConfig(JSON.stringify(values)) },
    signal: new AbortController().signal,
    pull: { seconds: 120, always: false },
    ...context,
  });
  return `${result}: ${message}`;
}

const pull = (probeNamespace, shim, context = {}) =>
  told(checkImagePull, { shim }, { probeNamespace, ...context });

const leftNothing = (namespace) =>
  until('the Job and its pod to be gone', async () => {
    const left = await Promise.all(['jobs', 'pods'].map((kind) => api.list(path(kind, namespace))));
    return left.flat().length === 0;
  });

async function setQuota(namespace, hard) {
  await api.apply({
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { namespace, name: 'q' },
    spec: { hard },
  });
  await until('the quota', async () => (await api.get(path('resourcequotas', namespace, 'q'))).status.used);
}

describe('check', { concurrency: true }, () => {
  after(() => [admin, nobody].forEach((client) => client.close()));

  labTest(
    'runs the shim under restricted Pod Security and a quota',
    { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
    async ({ namespace }) => {
      await setQuota(namespace, { pods: '1', 'limits.cpu': '100m', 'requests.memory': '64Mi' });
      assert.match(
        await pull(namespace, { ...SHIM, pullSecrets: ['regcred'] }),
        /^ok: a pod in \S+ on node node-1 ran the shim from \S+-shim, with the pull secret regcred\. No other/,
      );
      await leftNothing(namespace);
    },
  );

  labTest("fails an image that cannot be pulled, or is not the shim's", async ({ namespace }) => {
    const [closed, invalid, other] = await Promise.all([
      pull(namespace, { image: '127.0.0.1:1/shim:1' }),
      pull(namespace, { image: 'lab.test/SHIM:1', pullPolicy: 'Never' }),
      // It has no user but root.
      pull(namespace, { image: await busyboxImage(), pullPolicy: 'Never' }),
    ]);
    assert.match(closed, /^failed: .* cannot pull 127.0.0.1:1\/shim:1 .*\((ErrImagePull|ImagePullBackOff): /);
    assert.match(invalid, /^failed: .*\(InvalidImageName: /);
    assert.match(other, /^failed: .* cannot run the shim from lab.test\/busybox:1 /);
    await leftNothing(namespace);
  });

  labTest(
    "tells an image volume's failure from that of the app's image",
    { skip: !hasImageVolumes() && 'this lab was started without IMAGE_VOLUMES=1' },
    async ({ namespace }) => {
      const delivery = 'image-volume';
      const failing = async (name, shim, image) => {
        const { spec }: any = pullPod({ ...shim, delivery }, PRODUCT);
        Object.assign(spec.containers[0], { image, imagePullPolicy: 'Never' });
        await api.create({ apiVersion: 'v1', kind: 'Pod', metadata: { namespace, name }, spec });
        const pod = await until(`${name} to fail`, async () => {
          const now = await api.get(path('pods', namespace, name));
          return /Image/.test(now.status.containerStatuses?.[0].state.waiting?.reason) && now;
        });
        return stuckOnShim(pod)?.image;
      };
      const [closed, absent] = ['127.0.0.1:1/shim:1', 'lab.test/absent:1'];
      const images = await Promise.all([
        failing('closed', { image: closed }, SHIM.image),
        failing('absent', { ...SHIM, image: absent }, SHIM.image),
        failing('own', SHIM, absent),
      ]);
      assert.deepEqual(images, [closed, absent, undefined]);
      assert.match(await pull(namespace, { ...SHIM, delivery }), /^ok: /);
      assert.match(await pull(namespace, { image: closed, delivery }), /^failed: .* cannot pull/);
    },
  );

  labTest('says that the pull is not proven, without the right or the room', async ({ namespace }) => {
    assert.match(await pull(namespace, SHIM, { api: nobody }), /^warning: .* not proven: .*cannot create/);
    await setQuota(namespace, { pods: '0' });
    assert.match(await pull(namespace, SHIM), /^warning: .* not proven: .*exceeded quota/);
  });

  labTest('has a Job that goes by itself, even if its pod found no node', async ({ namespace }) => {
    const pod = pullPod(SHIM, PRODUCT);
    const job = pullJob('left', { ...pod, spec: { ...pod.spec, nodeSelector: { no: 'node' } } }, 1);
    await admin.create(path('jobs', namespace), job);
    await until('its pod', async () => (await api.list(path('pods', namespace))).length === 1);
    await leftNothing(namespace);
  });

  labTest('names each target that enrols nothing', async ({ namespace }) => {
    await api.patch(path('namespaces', '', namespace), { metadata: { labels: { team: namespace } } });
    await api.create({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { namespace, name: 'web', labels: { app: 'web' } },
      spec: { schedulerName: 'none', containers: [{ name: 'app', image: 'none', imagePullPolicy: 'Never' }] },
    });
    const target = (where, app = 'web') => ({
      ...where,
      selector: { matchLabels: { app } },
      election: 'observe',
    });
    const byLabel = target({ namespaceSelector: { matchLabels: { team: namespace } } });
    const byPattern = target({ namespace: `${namespace}*` });
    for (const sound of [byLabel, byPattern, target({ namespace })]) {
      assert.match(await told(checkTargets, { targets: [sound] }), /^ok: 1 target/);
    }
    const targets = [byLabel, target({ namespace }, 'wbe'), target({ namespace: 'nowhere' })];
    assert.match(
      await told(checkTargets, { targets }),
      /^warning: [^;]*targets\[1\]: app in \(wbe\).*\[target-no-pod\]\. .*targets\[2\]: nowhere\) \[target-no-namespace\]$/,
    );
    const uncovered = { namespaces: ['default'], targets: [byPattern] };
    assert.match(await told(checkTargets, uncovered), /^warning: .*\[target-no-namespace\]$/);
    assert.match(await told(checkTargets, { targets }, { api: nobody }), /^warning: not tested: /);
  });
});
