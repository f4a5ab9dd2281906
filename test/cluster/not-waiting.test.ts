/** Where no successor can come. Each pod asks to wait for 10 minutes, so one that did would fail its test. */
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import {
  api,
  assertHandedOverByOffer,
  assertNeverOffered,
  assertReleasedBeforeSigterm,
  callPod,
  declined,
  deletePod,
  type Elector,
  type ElectorOptions,
  evictPod,
  type Json,
  EXPIRING_LEASE,
  labTest,
  LEAVING,
  marksOn,
  path,
  pathOf,
  product,
  reported,
  until,
} from '../lab/index.ts';

const WAITS = { mode: 'pre-stop', annotations: { wait: '10m' }, replicas: 1, drain: 0 };

interface Case extends ElectorOptions {
  end: (web: Elector, leader: Json) => Promise<unknown>;
  reason?: string;
}

const CASES: Record<string, Case> = {
  'a scale to zero': { end: (web) => web.scale(0) },
  'a deleted workload': { end: (web) => web.remove() },
  "a drain that gives less than the app's own grace period": {
    end: (_web, leader) => deletePod(leader, { gracePeriodSeconds: 20 }),
    reason: 'grace-shortened',
  },
};

const REPLACED_AFTER_EXIT: Record<string, Case> = {
  'a Recreate rollout': {
    patch: (_pod, workload) => (workload.spec.strategy = { type: 'Recreate' }),
    end: (web) => web.restart(),
  },
  'a StatefulSet with no standby': { kind: 'StatefulSet', end: (_web, leader) => deletePod(leader) },
};

describe('a pod does not wait in vain', { concurrency: 4 }, () => {
  for (const [title, { end, ...options }] of Object.entries(REPLACED_AFTER_EXIT)) {
    labTest(`${title}, in which it is not fenced either`, async ({ deploy, history }) => {
      const web = await deploy({ ...WAITS, drain: 2, ...options });
      const { leader } = await web.settled();
      await end(web, leader);

      await declined(history, leader, 'no-successor');
      await web.successor(leader);
      await assertNeverOffered(history);
      await history.assertOneWriter();
      assert.deepEqual([history.fenced(leader), history.logged(leader, 'write-refused')], [undefined, []]);
      assert.equal(history.releases()[0].by, 'lease-handoff');
    });
  }

  for (const [title, { end, reason = 'no-successor', ...options }] of Object.entries(CASES)) {
    labTest(title, async ({ deploy, history }) => {
      const web = await deploy({ ...WAITS, ...options });
      const { leader } = await web.settled();
      await end(web, leader);

      const release = await assertReleasedBeforeSigterm(history, leader);
      assert.ok((await declined(history, leader, reason)).revision < release.revision);
      await assertNeverOffered(history);
      await history.assertOneWriter();
      assert.equal((await reported(history, reason)).reason, 'NotWaiting');
      await until('the count', async () =>
        (await product.metrics()).sum('lease_handoff_handoffs_total', { outcome: 'not-waiting', reason }),
      );
    });
  }

  // It takes no new Event, and the Lease or the pod's rights may go before the pod does.
  labTest('a deleted namespace', async ({ deploy, history, namespace }) => {
    const web = await deploy(WAITS);
    const { leader } = await web.settled();
    await api.delete(path('namespaces', '', namespace));

    await web.gone(leader);
    await until('its Leader to go', () => !history.leaderRecord(leader));
    assert.ok(history.changes('leaders').every(({ object }) => object.spec.wait !== 'granted'));
    await assertNeverOffered(history);
  });

  labTest('a standby', async ({ deploy, history }) => {
    const web = await deploy({ ...WAITS, kind: 'StatefulSet', replicas: 2 });
    const [standby] = (await web.settled()).standbys;
    await deletePod(standby);

    await web.gone(standby);
    await assertNeverOffered(history);
    assert.deepEqual([history.changes('leaders', standby.metadata.uid), marksOn(history)], [[], []]);
  });

  for (const [title, annotations] of Object.entries({ with: WAITS.annotations, without: {} })) {
    labTest(`a liveness kill, ${title} wait: the hook returns once its mark is declined`, async (scene) => {
      const { deploy, history } = scene;
      const probe = { httpGet: { path: '/healthz', port: 8080 }, periodSeconds: 1, timeoutSeconds: 20 };
      const patch = ({ spec }: Json) => {
        spec.containers[0].startupProbe = { ...probe, failureThreshold: 60 };
        spec.containers[0].livenessProbe = { ...probe, failureThreshold: 1 };
      };
      const { leader } = await (
        await deploy({ ...WAITS, annotations, patch, timings: EXPIRING_LEASE })
      ).settled();
      await callPod(leader, '/fail');

      const atSigterm = await until('SIGTERM', () => history.logged(leader, 'lock-at-sigterm')[0]);
      await until('the next run to lead', () =>
        history.logged(leader, 'leading').some(({ run }) => run === 1),
      );
      await assertNeverOffered(history);
      const marked = marksOn(history).map(({ object }) => object.metadata.annotations);
      const mark = marked[0][LEAVING];
      assert.ok(
        marked.every((each) => each[LEAVING] === mark),
        'The shim asked again',
      );
      assert.equal(marked.at(-1)['lease-handoff.io/declined'], mark);
      const lastMarked = marksOn(history).at(-1)?.revision ?? Infinity;
      const cleared = history.changes('leases', 'lock').find(({ revision }) => revision > lastMarked);
      assert.ok(cleared && cleared.revision <= Number(atSigterm.fields.revision), 'The shim left its mark');
      assert.ok(cleared.at < Date.parse(mark.split('/')[1]), "The shim waited for its mark's deadline");
      await history.catchUp('fences');
      assert.equal(history.fenced(leader), undefined);
      await history.assertOneWriter();
    });
  }
});

/** What the replacement of an evicted pod cannot have until that pod has gone. */
const NEEDS: Record<string, (spec: Json) => unknown> = {
  'anti-affinity': (spec) => {
    const term = { labelSelector: { matchLabels: { app: 'web' } }, topologyKey: 'kubernetes.io/hostname' };
    spec.affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
  },
  'a host port': (spec) => (spec.containers[0].ports = [{ containerPort: 8080, hostPort: 18_431 }]),
  'a PersistentVolumeClaim': (spec) =>
    (spec.volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }]),
};

function boundClaim(namespace: string): [Json, Json] {
  const [accessModes, size] = [['ReadWriteOncePod'], { storage: '1Mi' }];
  const volume = { accessModes, capacity: size, csi: { driver: 'lab.test', volumeHandle: namespace } };
  const claim = { accessModes, resources: { requests: size }, volumeName: namespace };
  return [
    { apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: namespace }, spec: volume },
    { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { namespace, name: 'data' }, spec: claim },
  ];
}

describe('a drain does not deadlock', { concurrency: 4 }, () => {
  for (const [need, add] of Object.entries(NEEDS)) {
    labTest(`with ${need}`, async ({ defer, deploy, history, namespace }) => {
      // No container mounts the volume, so it needs no driver. The scheduler still gives it to one pod at a time.
      for (const object of need === 'a PersistentVolumeClaim' ? boundClaim(namespace) : []) {
        await api.create(object);
        defer(() => api.delete(pathOf(object)));
      }
      const web = await deploy({ ...WAITS, patch: ({ spec }) => add(spec) });
      const { leader } = await web.settled();
      await evictPod(leader);

      // The pod may offer its lock until the scheduler has refused its replacement.
      await declined(history, leader, 'successor-blocked');
      await web.successor(leader);
      await history.assertOneWriter();
      assert.equal(history.fenced(leader), undefined);
    });
  }

  labTest('with a PodDisruptionBudget, which keeps the standby that takes over', async (scene) => {
    const { deploy, history, namespace } = scene;
    const budget = await api.create({
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata: { namespace, name: 'web' },
      spec: { minAvailable: 1, selector: { matchLabels: { app: 'web' } } },
    });
    const allowsOne = () =>
      until(
        'the budget to allow an eviction',
        async () => (await api.get(pathOf(budget))).status.disruptionsAllowed,
      );
    const web = await deploy({ ...WAITS, kind: 'StatefulSet', replicas: 2 });
    const { leader, standbys } = await web.settled();
    await allowsOne();
    await evictPod(leader);
    await assert.rejects(evictPod(standbys[0]), { status: 429 });

    await assertHandedOverByOffer(history, web, leader);
    await allowsOne();
  });
});
