import assert from 'node:assert/strict';
import { describe } from 'node:test';
import {
  api,
  assertReleasedBeforeSigterm,
  busyboxImage,
  deletePod,
  type ElectorOptions,
  kubectl,
  labTest,
  path,
  type Scene,
  until,
} from '../lab/index.ts';

const TOKEN_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';
const RESOURCES = { cpu: '100m', memory: '64Mi' };

/** The test app has no `command`, and its image has a numeric user and no shell. */
async function handsOver({ deploy, history }: Scene, options: ElectorOptions) {
  const app = await deploy({ kind: 'Pod', mode: 'pre-stop', drain: 5, ...options });
  const { leader } = await app.settled();
  await deletePod(leader);
  await assertReleasedBeforeSigterm(history, leader);
  return leader;
}

describe('an injected pod starts and hands over', { concurrency: 4 }, () => {
  labTest(
    'under restricted Pod Security, a LimitRange and a quota with nothing to spare, and stays Guaranteed',
    { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
    async (scene) => {
      const { namespace } = scene;
      const create = (kind: string, spec: object) =>
        api.create({ apiVersion: 'v1', kind, metadata: { name: 'strict', namespace }, spec });
      // An init container that was left to the defaults, or given less than the app, would be refused.
      await create('LimitRange', {
        limits: [{ type: 'Container', min: RESOURCES, default: { cpu: '1', memory: '1Gi' } }],
      });
      await create('ResourceQuota', {
        hard: { ...RESOURCES, 'limits.cpu': '100m', 'limits.memory': '64Mi' },
      });
      const quota = path('resourcequotas', namespace, 'strict');
      await until('the quota to count', async () => (await api.get(quota)).status.used);

      const leader = await handsOver(scene, {
        patch: ({ spec }) =>
          Object.assign(spec.containers[0], {
            resources: { limits: RESOURCES },
            securityContext: {
              runAsNonRoot: true,
              readOnlyRootFilesystem: true,
              allowPrivilegeEscalation: false,
              capabilities: { drop: ['ALL'] },
              seccompProfile: { type: 'RuntimeDefault' },
            },
          }),
      });
      assert.equal(leader.status.qosClass, 'Guaranteed');
    },
  );

  labTest('as root, with a command, and stays BestEffort', async (scene) => {
    const leader = await handsOver(scene, {
      patch: ({ spec }) => {
        spec.securityContext = { runAsUser: 0 };
        spec.containers[0].command = ['/elector'];
      },
    });
    assert.equal(leader.status.qosClass, 'BestEffort');
  });

  labTest(
    'as another user than the one that installed the shim, with a token that it projects',
    async (scene) => {
      const sources = [
        { serviceAccountToken: { path: 'token' } },
        { configMap: { name: 'kube-root-ca.crt' } },
      ];
      await handsOver(scene, {
        patch: ({ spec }) => {
          spec.automountServiceAccountToken = false;
          spec.securityContext = { runAsNonRoot: true };
          spec.volumes = [{ name: 'own', projected: { sources } }];
          spec.containers[0].securityContext = { runAsUser: 1234, runAsGroup: 1234 };
          spec.containers[0].volumeMounts = [{ name: 'own', mountPath: TOKEN_FOLDER }];
        },
      });
    },
  );

  labTest('when a native sidecar elects', async (scene) => {
    const image = await busyboxImage();
    const leader = await handsOver(scene, {
      annotations: { container: 'app' },
      patch: ({ spec }) => {
        spec.initContainers = [{ ...spec.containers[0], restartPolicy: 'Always' }];
        spec.containers = [
          {
            name: 'main',
            image,
            imagePullPolicy: 'Never',
            command: ['sh', '-c', 'trap exit TERM; sleep 999 & wait'],
          },
        ];
      },
    });
    assert.deepEqual(
      leader.spec.initContainers.map(({ name }) => name),
      ['lease-handoff-shim', 'app'],
    );
  });
});

// kubectl counts every emptyDir as local data, also one in memory.
labTest('kubectl drain needs --delete-emptydir-data for pre-stop, and not for after-exit', async (scene) => {
  const [injected, untouched] = await Promise.all(
    ['pre-stop', 'after-exit'].map(async (mode) => {
      const name = `${mode}-${scene.namespace.slice(-6)}`;
      const [pod] = await (await scene.deploy({ name, mode, replicas: 1, locks: [mode], drain: 0 })).ready();
      return ['drain', pod.spec.nodeName, '--dry-run=server', `--pod-selector=app=${name}`];
    }),
  );
  await assert.rejects(kubectl(injected), /local storage.*--delete-emptydir-data/);
  assert.match(await kubectl([...injected, '--delete-emptydir-data']), /evicting pod .*pre-stop-/);
  assert.match(await kubectl(untouched), /evicting pod .*after-exit-/);
});
