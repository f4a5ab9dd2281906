import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { readStatus } from '../../src/cli/status/command.ts';
import { api, cluster, labTest, offerOf, path, product, until } from '../lab/index.ts';
import { loopbackKubeconfig } from '../lab/loopback.ts';

const RBAC = 'rbac.authorization.k8s.io';
// Not as a flag, which suggested commands would carry onto the lab's network.
process.env.KUBECONFIG = await loopbackKubeconfig();
const codes = (row) => row.reasons.map(({ code }) => code);
const paste = (command) => cluster.run(['sh', '-c', command]);

/** Waits for a row whose pod and release are these. */
const shown = (namespace, pod, release) =>
  until(
    `status to show ${pod.metadata.name} as ${release}`,
    async () => {
      const document = await readStatus({ namespace, look: 0 });
      assert.deepEqual(
        [document.locks[0].pod?.name, document.locks[0].release],
        [pod.metadata.name, release],
      );
      return document;
    },
    { every: 500 },
  );

describe('status', { concurrency: true }, () => {
  labTest('its pasted command covers an unlabelled leader', async ({ deploy, namespace }) => {
    const web = await deploy({ replicas: 1, drain: 0, flags: { 'release-on-cancel': true } });
    const { leader } = await web.settled();

    const text = await product.cli(['status', '-n', namespace]);
    assert.match(text, /^lock +deployment\/web +- +- +× not-labelled$/m);
    assert.deepEqual(
      text.split('\n').filter((line) => line.length > 120),
      [],
    );
    assert.match(
      await product.cli(['status', '-n', namespace, '--look', '0', '-o', 'wide']),
      RegExp(`^lock +${leader.metadata.name} +name +deployment/web +- +~137-\\d+s +× not-labelled$`, 'm'),
    );
    await paste(/^ +(kubectl (.*\\\n)*.*)$/m.exec(text)?.[1]);

    const successor = await web.successor(leader);
    await web.stamped(successor);
    const { locks, suggestions, missedInjection } = await shown(namespace, successor, 'after-exit');
    assert.deepEqual([codes(locks[0]), suggestions, missedInjection], [[], [], []]);
    assert.partialDeepStrictEqual(locks[0], {
      mode: 'enabled',
      covered: true,
      wait: { seconds: 90, state: 'possible' },
    });
    assert.equal((await web.recorded(successor)).spec.release, 'after-exit');
  });

  labTest(
    "it names a StatefulSet's lock in another namespace",
    async ({ deploy, namespace, addNamespace }) => {
      const other = await addNamespace();
      const options = { kind: 'StatefulSet', replicas: 1, mode: 'after-exit', drain: 0 } as const;
      const flags = { 'release-on-cancel': true };
      const annotations = { locks: 'another' };
      const db = await deploy({
        ...options,
        annotations,
        name: 'status-db',
        locks: [`${other}/lock`],
        flags,
      });
      const leader = await db.leader();

      const { locks, suggestions } = await shown(namespace, leader, 'on-expiry');
      assert.deepEqual(codes(locks[0]), ['not-in-locks']);
      await paste(suggestions[0].command);

      const successor = await db.successor(leader);
      await shown(other, successor, 'after-exit');
      assert.equal((await db.recorded(successor)).spec.locks[0].namespace, other);
    },
  );

  labTest(
    'its pasted wait is granted, and an offered lock shows as held',
    async ({ deploy, namespace, history }) => {
      const web = await deploy({ replicas: 1, mode: 'pre-stop', drain: 0, timings: [137, 107, 1] });
      const { leader } = await web.settled();
      await web.stamped(leader);
      const before = await readStatus({ namespace, look: 30 });
      const [[{ retryPeriod, startup, uncovered }], [advice]] = [before.locks, before.suggestions];
      assert.deepEqual([retryPeriod.estimated, startup.estimated], [false, false]);
      assert.ok(retryPeriod.seconds >= 1);
      assert.partialDeepStrictEqual(uncovered, [{ ending: 'lost-node', code: 'not-waiting' }]);
      await paste(advice.command);

      const successor = await web.successor(leader);
      await web.stamped(successor);
      const { locks, suggestions } = await shown(namespace, successor, 'before-stop');
      assert.deepEqual([locks[0].wait, suggestions], [{ seconds: 90, state: 'possible', reasons: [] }, []]);

      // No node takes the next pods, so the offer stands.
      const deployment = path('deployments', namespace, web.name);
      await api.patch(deployment, {
        spec: {
          strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } },
          template: { spec: { nodeSelector: { none: 'none' } } },
        },
      });
      await offerOf(history, successor);
      const [row] = (await readStatus({ namespace, look: 0 })).locks;
      assert.deepEqual(
        [row.pod?.name, row.covered, row.wait?.state],
        [successor.metadata.name, true, 'waiting'],
      );
    },
  );

  labTest(
    'its pasted strategy ends a rollout that waits for a Ready pod, and that stop is measured',
    async ({ deploy, namespace, history }) => {
      const probe = (path) => ({ httpGet: { path, port: 8080 }, periodSeconds: 1 });
      const web = await deploy({
        replicas: 1,
        mode: 'after-exit',
        drain: 0,
        patch: (pod) => (pod.spec.containers[0].readinessProbe = probe('/healthz')),
      });
      const { leader } = await web.settled();
      // To the Deployment, a probe that never passes is the same as one that passes only for the leader.
      const [app] = web.manifest.spec.template.spec.containers;
      await api.patch(path('deployments', namespace, web.name), {
        spec: { template: { spec: { containers: [{ ...app, readinessProbe: probe('/never') }] } } },
      });

      const warning = await until(
        'the warning',
        async () => (await readStatus({ namespace, look: 0 })).warnings[0],
        {
          every: 1000,
        },
      );
      assert.equal(warning.code, 'ready-only-as-leader');
      assert.equal(history.pod(leader).metadata.deletionTimestamp, undefined);
      await paste(warning.command);

      const next = web.pods().find(({ metadata }) => metadata.uid !== leader.metadata.uid);
      assert.deepEqual((await shown(namespace, next, 'after-exit')).warnings, []);

      const measured = await until(
        'the measured handover',
        async () => {
          const document = await readStatus({ namespace, look: 0 });
          return document.locks[0].measuredGapSeconds && document.history[0];
        },
        { every: 500 },
      );
      assert.deepEqual(
        [measured.workload.name, measured.handovers, measured.freedBy],
        [web.name, 1, ['controller']],
      );
    },
  );

  labTest('it flags a missed injection, and an account without rights', async ({ namespace }) => {
    // The webhook never sees a label that comes after the pod. No node has the pod's selector, so it costs nothing.
    const spec = { nodeSelector: { none: 'none' }, containers: [{ name: 'app', image: 'none' }] };
    const pod = await until('the pod', () =>
      api.create({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'late', namespace }, spec }),
    );
    await api.patch(path('pods', namespace, 'late'), {
      metadata: { labels: { 'lease-handoff.io/election': 'pre-stop' } },
    });
    await api.create({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name: 'lock', namespace },
      spec: { holderIdentity: 'late', acquireTime: new Date().toISOString().replace('Z', '000Z') },
    });

    const { locks, missedInjection } = await shown(namespace, pod, 'on-expiry');
    assert.ok(codes(locks[0]).includes('access-denied'));
    assert.deepEqual(
      missedInjection.map(({ name }) => name),
      ['late'],
    );

    const all = await readStatus({ allNamespaces: true, look: 0 });
    assert.ok(all.locks.some((row) => row.namespace === namespace));
    assert.deepEqual(
      all.locks.filter((row) => row.namespace === 'kube-node-lease' || row.name.startsWith('apiserver-')),
      [],
    );
  });

  labTest(
    "it times a silent lock by the API server's own note of the last renewal",
    async ({ namespace }) => {
      const spec = { nodeSelector: { none: 'none' }, containers: [{ name: 'app', image: 'none' }] };
      const labels = { 'lease-handoff.io/election': 'observe' };
      await until('the pod', () =>
        api.create({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'mute', namespace, labels }, spec }),
      );
      // The holder's clock is years behind.
      const at = (second) => `2020-01-01T00:00:0${second}.000000Z`;
      await api.create({
        apiVersion: 'coordination.k8s.io/v1',
        kind: 'Lease',
        metadata: { name: 'lock', namespace },
        spec: { holderIdentity: 'mute', acquireTime: at(0), renewTime: at(0), leaseDurationSeconds: 15 },
      });
      const silence = async () => (await readStatus({ namespace, look: 0 })).locks[0].leaderlessSeconds;
      assert.equal(await silence(), null);

      const lease = path('leases', namespace, 'lock');
      const time = new Date(Date.now() - 1_800_000).toISOString();
      // The API server drops a write that changes nothing but these times, so the manager changes too.
      const { managedFields } = (await api.get(lease)).metadata;
      await api.patch(lease, {
        metadata: { managedFields: managedFields.map((each) => ({ ...each, manager: 'mute', time })) },
      });
      const seconds = await silence();
      assert.ok(seconds >= 1799, `silent for ${seconds} s`);
      await api.patch(lease, { spec: { renewTime: at(2) } });
      assert.equal(await silence(), null);
    },
  );

  labTest('it serves a user who may see one namespace', async ({ deploy, namespace }) => {
    const metadata = { name: 'viewer', namespace };
    const rules = [
      { apiGroups: ['', 'coordination.k8s.io'], resources: ['pods', 'leases'], verbs: ['list'] },
    ];
    await api.create({ apiVersion: `${RBAC}/v1`, kind: 'Role', metadata, rules });
    await api.create({
      apiVersion: `${RBAC}/v1`,
      kind: 'RoleBinding',
      metadata,
      roleRef: { apiGroup: RBAC, kind: 'Role', name: 'viewer' },
      subjects: [{ kind: 'User', name: namespace }],
    });
    const leader = await (await deploy({ replicas: 1, mode: 'after-exit', drain: 0 })).leader();
    const viewer = { kubeconfig: await loopbackKubeconfig(namespace) };

    const { install, locks, notes } = await readStatus({ ...viewer, namespace });
    assert.deepEqual(
      [install.state, locks[0].pod?.name, locks[0].release],
      ['unknown', leader.metadata.name, 'after-exit'],
    );
    assert.match(
      notes.join('\n'),
      /defaults[^]*all Leases.*\n.*ConfigMaps.*\n.*Endpoints.*\n.*Deployments[^]*watch Leases/,
    );
    await assert.rejects(readStatus({ ...viewer, allNamespaces: true }), {
      message: 'you may not list Leases in all namespaces: pass -n with a namespace where you may',
    });
    await assert.rejects(
      readStatus({ ...viewer, namespace: 'default' }),
      /may not list Leases in the namespace default/,
    );
  });
});
