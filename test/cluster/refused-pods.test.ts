import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { api, deletePod, labTest, path, product, until } from '../lab/index.ts';
import { electorImage } from '../lab/images.ts';
import { enforcePolicy } from '../lab/policies.ts';

const labels = { 'lease-handoff.io/election': 'pre-stop' };
const isHooked = ({ spec }) => spec.containers[0].lifecycle !== undefined;

/** Returns once the API server refuses an injected pod for it. */
async function refuseUnless({ namespace, defer }, expression) {
  await enforcePolicy(defer, namespace, {
    matchConstraints: {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
    },
    validations: [{ expression, message: 'against the house rules' }],
  });
  const metadata = { namespace, name: 'probe', labels, annotations: { 'lease-handoff.io/wait': '90s' } };
  const probe = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata,
    spec: { containers: [{ name: 'app', image: 'none' }] },
  };
  await until('the policy to be in force', () =>
    api.create(probe, '?dryRun=All').then(
      () => false,
      ({ message }) => message.includes('house rules'),
    ),
  );
}

const stepDownsIn = async (namespace) =>
  (await api.list(path('stepdowns'))).filter(({ spec }) => spec.workload.namespace === namespace);

async function assertCreatedInTime(pod, owner) {
  const { metadata } = await api.get(owner);
  assert.ok(Date.parse(pod.metadata.creationTimestamp) - Date.parse(metadata.creationTimestamp) <= 25_000);
  assert.ok(!isHooked(pod));
}

describe('a refused pod', { concurrency: true }, () => {
  labTest('a Deployment whose longer grace period is refused gets a pod without it', async (scene) => {
    const { namespace, deploy } = scene;
    await refuseUnless(scene, 'object.spec.terminationGracePeriodSeconds <= 60');
    const web = await deploy({ mode: 'after-exit', annotations: { wait: '90s' }, replicas: 1, drain: 0 });
    const [pod] = await web.ready();
    await assertCreatedInTime(pod, path('deployments', namespace, 'web'));

    const events = `${path('events', namespace)}?fieldSelector=reason%3DInjectionSteppedDown`;
    const event = await until('the Event', async () => (await api.list(events))[0]);
    assert.equal(event.involvedObject.kind, 'Deployment');
    assert.match(event.message, /house rules.*\[injection-refused\]$/);
    const status = JSON.parse(await product.cli(['status', '-n', namespace, '--look', '0', '-o', 'json']));
    assert.partialDeepStrictEqual(status.steppedDown, [{ step: 'no-hook', reason: 'injection-refused' }]);
    assert.deepEqual(status.missedInjection, []);

    await deletePod(pod);
    const next = await until('its replacement', () =>
      web.pods().find((p) => p.metadata.uid !== pod.metadata.uid),
    );
    const note = JSON.parse(next.metadata.annotations['webhook.lease-handoff.io/injection']);
    assert.deepEqual([note.step, note.trial], ['no-hook', undefined], 'it follows what is stored');
  });

  labTest("a StatefulSet and a Job get pods where the shim's registry is refused", async (scene) => {
    const { namespace, deploy } = scene;
    await refuseUnless(
      scene,
      "object.spec.?initContainers.orValue([]).all(c, c.image.startsWith('lab.test/'))",
    );
    const containers = [{ name: 'app', image: await electorImage(), imagePullPolicy: 'Never' }];
    const spec = { restartPolicy: 'Never', schedulerName: 'none', containers };
    const template = { metadata: { labels: { ...labels, app: 'job' } }, spec };
    await api.create({
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { namespace, name: 'job' },
      spec: { template },
    });
    const set = await deploy({ mode: 'pre-stop', kind: 'StatefulSet', replicas: 1, drain: 0 });
    await assertCreatedInTime((await set.ready())[0], path('statefulsets', namespace, 'web'));
    const ofJob = `${path('pods', namespace)}?labelSelector=app%3Djob`;
    const pod = await until("the Job's pod", async () => (await api.list(ofJob))[0]);
    await assertCreatedInTime(pod, path('jobs', namespace, 'job'));
    await until('both StepDowns', async () => (await stepDownsIn(namespace)).length === 2);
  });

  labTest('a scale-up keeps the hook', async ({ namespace, deploy }) => {
    const patch = ({ spec }) => (spec.schedulerName = 'none');
    const web = await deploy({ mode: 'pre-stop', replicas: 20, patch });
    await until('all pods', () => web.pods().length === 20);
    assert.ok(web.pods().every(isHooked));
    assert.deepEqual(await stepDownsIn(namespace), []);
  });
});
