/** The admission policies by themselves. The test writes the Fence entry, and calls as a cluster administrator. */
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import {
  api,
  type ApiError,
  busyboxImage,
  cluster,
  FENCE_POLICY,
  isReady,
  type Json,
  kubectl,
  labPath,
  open,
  openScene,
  path,
  podPath,
  PRODUCT,
  product,
  ROOT,
  until,
} from '../lab/index.ts';

const scene = await openScene('fence policy');
const { namespace } = scene;
const elsewhere = await scene.addNamespace();
after(scene.close);

const FENCE = path('fences', '', 'default');
const HOME = path('namespaces', '', PRODUCT);
const MARK = 'lease-handoff.io/leaving';
const REFUSAL = new RegExp(`ValidatingAdmissionPolicy '${FENCE_POLICY}'`);
const POD = path('pods', namespace, 'app');
const CONFIG_MAP = path('configmaps', namespace, 'data');
const lease = (name: string, where = namespace) => path('leases', where, name);
const RECORD = 'control-plane.alpha.kubernetes.io/leader';
const OFFERED = 'lease-handoff.io/offered';
const WATCHED = 'lease-handoff.io/watched';
const OURS = ['leaving', 'declined', 'holder', 'until', 'signed-off'].map((key) => `lease-handoff.io/${key}`);
const ours = (value: string | null) => Object.fromEntries(OURS.map((key) => [key, value]));
let pod: Json;

const createLease = (name: string, holderIdentity: string, more: Json = {}) =>
  api.create({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { name, namespace, ...more },
    spec: { holderIdentity, leaseDurationSeconds: 15 },
  });

const record = (holderIdentity: unknown) => JSON.stringify({ holderIdentity, leaseDurationSeconds: 15 });
/** ConfigMap locks by name. The pod is called app, and its entry has the holder string app_1. */
const RECORDS = {
  'by-holder': record('app_1'),
  'by-name': record('app'),
  spaced: '{\n "holderKey": "default",\n "holderIdentity" : "app"\n}',
  successor: record('app_10'),
  freed: record(''),
  quoted: record('app"2'),
  mention: JSON.stringify({ note: record('app'), holderIdentity: 'other' }),
  twice: '{"holderIdentity":"app","HolderIdentity":"other"}',
  numeric: record(1),
  huge: `{"holderIdentity":"other","pad":"${'x'.repeat(250_000)}"}`,
};
const lockMetadata = (name: string, text: string) => ({
  name,
  namespace,
  labels: { team: 'a' },
  annotations: { note: 'a', [RECORD]: text },
});
const endpoints = (name = '') => `/api/v1/namespaces/${namespace}/endpoints/${name}`;

type Call = [method: string, url: string, body?: Json];

/** Writes are dry runs, so that no case changes what another finds. Gives the error, if there is one. */
async function attempt(uid: string | undefined, [method, url, body]: Call): Promise<ApiError | undefined> {
  const headers = {
    'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
    'impersonate-user': 'administrator',
    'impersonate-group': 'system:masters',
    ...(uid && {
      'impersonate-extra-authentication.kubernetes.io%2fpod-uid': uid,
      'impersonate-extra-authentication.kubernetes.io%2fpod-name': 'app',
    }),
  };
  return open(method, method === 'GET' ? url : `${url}?dryRun=All`, { headers, body }).then(
    (response) => void response.resume(),
    (error) => error,
  );
}

async function assertRefused(call: Call, uid = pod.metadata.uid): Promise<void> {
  const error = await attempt(uid, call);
  assert.match(error?.message ?? 'It was let through', REFUSAL);
  assert.equal(error?.status, 403);
}

async function fence(uid: string, entry: Json): Promise<void> {
  await api.patch(FENCE, { pods: { [uid]: entry } });
  scene.defer(() => api.patch(FENCE, { pods: { [uid]: null } }));
  await until('the entry to take hold', () => attempt(uid, ['PATCH', CONFIG_MAP, {}]));
}

const backupKey = (uid: string) => `fenced.lease-handoff.io/${uid}`;
const isBackedUp = async (uid: string) =>
  backupKey(uid) in ((await api.get(HOME)).metadata.annotations ?? {});

before(async () => {
  const container = { name: 'app', image: await busyboxImage() };
  const manifest = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'app', namespace } };
  pod = await until('the pod to be admitted', () =>
    api.create({ ...manifest, spec: { containers: [container] } }),
  );
  await Promise.all([
    api.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'data', namespace } }),
    createLease('own', 'app_1', { labels: { team: 'a' }, annotations: { note: 'a', [MARK]: 'x' } }),
    createLease('bare', 'app_1'),
    ...Object.entries(RECORDS).map(([name, text]) =>
      api.create({
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: lockMetadata(name, text),
        data: { a: 'a' },
      }),
    ),
    ...(['by-holder', 'successor'] as const).map((name) =>
      api.call('POST', endpoints(), { body: { metadata: lockMetadata(name, RECORDS[name]) } }),
    ),
    api.create({ apiVersion: 'v1', kind: 'Secret', metadata: lockMetadata('by-name', RECORDS['by-name']) }),
    createLease('freed', ''),
    createLease('taken', 'app_10'),
    createLease('unlisted', 'app_1'),
    createLease('own', 'app_1', { namespace: elsewhere }),
  ]);
  const locks = ['own', 'bare', 'freed', 'taken'].map((name) => `${namespace}/${name}=app_1`);
  await fence(pod.metadata.uid, { namespace, name: 'app', locks });
  await until('the backup', () => isBackedUp(pod.metadata.uid));
});

const free = { spec: { holderIdentity: '' } };
const release = (metadata: Json, spec: Json = {}): Call => [
  'PATCH',
  lease('own'),
  { metadata, spec: { ...free.spec, ...spec } },
];
const rewrite = (
  url: string,
  text: string | null = record(''),
  { metadata = {}, ...rest }: Json = {},
): Call => [
  'PATCH',
  url,
  { ...rest, metadata: { ...metadata, annotations: { ...metadata.annotations, [RECORD]: text } } },
];
const configMap = (name: string) => path('configmaps', namespace, name);
const freeAnd = (more: Json) => rewrite(configMap('by-holder'), record(''), more);
const owner = { apiVersion: 'v1', kind: 'ConfigMap', name: 'data', uid: crypto.randomUUID() };

// The controller marks an entry only after a 422 from the policy, so this shows both.
test('an entry that is not yet proven is marked by the controller, and then refuses with 403', async () => {
  const uid = crypto.randomUUID();
  await fence(uid, { namespace, name: 'unproven', proven: false });
  await until('the mark', async () => (await api.get(FENCE)).pods[uid].proven);
  await until('a 403', async () => (await attempt(uid, ['PATCH', CONFIG_MAP, {}]))?.status === 403);
});

describe('a fenced pod may not', () => {
  const calls: Record<string, Call> = {
    'create an object': ['POST', path('configmaps', namespace), { metadata: { name: 'new' } }],
    'update one': ['PUT', CONFIG_MAP, { metadata: { name: 'data' }, data: { a: 'b' } }],
    'patch one': ['PATCH', CONFIG_MAP, { data: { a: 'b' } }],
    'delete one': ['DELETE', CONFIG_MAP],
    'delete a collection': ['DELETE', path('configmaps', namespace)],
    'write a cluster-scoped object': ['PATCH', path('namespaces', '', namespace), {}],
    'lift its own fence': ['PATCH', FENCE, { pods: null }],
    'write a status': ['PATCH', `${POD}/status`, { status: { message: 'a' } }],
    'evict a pod': [
      'POST',
      `${POD}/eviction`,
      { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: 'app' } },
    ],
    'get a token that is bound to no pod': [
      'POST',
      `${path('serviceaccounts', namespace, 'default')}/token`,
      {},
    ],

    'renew its lock': ['PATCH', lease('own'), { spec: { renewTime: '2030-01-01T00:00:00.000000Z' } }],
    'hand its lock to another': ['PATCH', lease('own'), { spec: { holderIdentity: 'other' } }],
    'delete its lock': ['DELETE', lease('own')],
    'retake its freed lock': ['PATCH', lease('freed'), { spec: { holderIdentity: 'app_1' } }],
    'free its lock a second time': ['PATCH', lease('freed'), free],
    'blank its successor': ['PATCH', lease('taken'), free],
    'free a lock that is not in its entry': ['PATCH', lease('unlisted'), free],
    "free its lock's namesake in another namespace": ['PATCH', lease('own', elsewhere), free],

    'release and add an annotation': release({ annotations: { more: 'a' } }),
    'release and change an annotation': release({ annotations: { note: 'b' } }),
    'release and drop an annotation': release({ annotations: { note: null } }),
    'release and add the first annotation': [
      'PATCH',
      lease('bare'),
      { ...free, metadata: { annotations: { a: '' } } },
    ],
    'release and change a label': release({ labels: { team: 'b' } }),
    'release and drop the labels': release({ labels: null }),
    'release and add our label': release({ labels: { [OFFERED]: 'a' } }),
    'release and add our annotations': release({ annotations: ours('a') }),
    'release and add a finalizer': release({ finalizers: ['example.com/keep'] }),
    'release and add an owner': release({ ownerReferences: [owner] }),
    'release and lengthen the Lease': release({}, { leaseDurationSeconds: 16 }),

    'renew its ConfigMap lock': rewrite(configMap('by-holder'), record('app_1').replace('15', '16')),
    'hand its ConfigMap lock to another': rewrite(configMap('by-holder'), record('other')),
    'retake a free ConfigMap lock': rewrite(configMap('freed'), record('app')),
    'free a ConfigMap lock a second time': rewrite(configMap('freed'), '{}'),
    "blank its successor's ConfigMap lock": rewrite(configMap('successor')),
    "blank its successor's Endpoints lock": rewrite(endpoints('successor')),
    'blank a holder that goes on after a quote': rewrite(configMap('quoted')),
    'blank a record that only mentions it': rewrite(configMap('mention')),
    'blank a record with two holders': rewrite(configMap('twice')),
    'blank a record whose holder is no text': rewrite(configMap('numeric')),
    'blank a record of the greatest size': rewrite(configMap('huge')),
    'give a ConfigMap its first record': rewrite(CONFIG_MAP),
    'blank a record on another kind': rewrite(path('secrets', namespace, 'by-name')),
    'replace its record with what is none': rewrite(configMap('by-holder'), 'free'),
    'remove its record': rewrite(configMap('by-holder'), null),
    'delete its ConfigMap lock': ['DELETE', configMap('by-holder')],
    'free its record and change the data': freeAnd({ data: { a: 'b' } }),
    'free its record and add binary data': freeAnd({ binaryData: { b: 'AA==' } }),
    'free its record and make it immutable': freeAnd({ immutable: true }),
    'free its record and change a label': freeAnd({ metadata: { labels: { team: 'b' } } }),
    'free its record and change an annotation': freeAnd({ metadata: { annotations: { note: 'b' } } }),
    'free its record and drop an annotation': freeAnd({ metadata: { annotations: { note: null } } }),
    'free its record and add an owner': freeAnd({ metadata: { ownerReferences: [owner] } }),
    'free its record and add an address': rewrite(endpoints('by-holder'), record(''), {
      subsets: [{ addresses: [{ ip: '192.0.2.1' }] }],
    }),
  };
  for (const [what, call] of Object.entries(calls)) {
    test(what, async () => {
      await assertRefused(call);
      assert.ifError(await attempt(crypto.randomUUID(), call));
      assert.ifError(await attempt(undefined, call));
    });
  }

  for (const connect of [
    'exec?command=true&stdout=true',
    'attach?stdout=true',
    'portforward?ports=80',
    'proxy/',
  ]) {
    test(`connect to a pod's ${connect.split(/\W/)[0]}, even by GET`, () =>
      assertRefused(['GET', `${POD}/${connect}`]));
  }
});

describe('a fenced pod may still', () => {
  const regarding = { kind: 'Pod', namespace, name: 'app' };
  const metadata = { name: 'note' };
  const event = {
    type: 'Normal',
    reason: 'A',
    action: 'A',
    reportingController: 'a.b/c',
    reportingInstance: 'a',
  };
  const resourceAttributes = { verb: 'get', resource: 'pods', namespace };
  const AUTHORIZATION = '/apis/authorization.k8s.io/v1';
  const calls: Record<string, Call> = {
    get: ['GET', CONFIG_MAP],
    list: ['GET', path('leases', namespace)],
    watch: ['GET', `${path('leases', namespace)}?watch=true&timeoutSeconds=1`],
    'create a core Event': ['POST', path('events', namespace), { metadata, involvedObject: regarding }],
    'create an events.k8s.io Event': [
      'POST',
      `/apis/events.k8s.io/v1/namespaces/${namespace}/events`,
      { metadata, regarding, eventTime: '2030-01-01T00:00:00.000000Z', ...event },
    ],
    'review a token': ['POST', '/apis/authentication.k8s.io/v1/tokenreviews', { spec: { token: 'none' } }],
    "review another's access": [
      'POST',
      `${AUTHORIZATION}/subjectaccessreviews`,
      { spec: { user: 'a', resourceAttributes } },
    ],
    'review its own access': [
      'POST',
      `${AUTHORIZATION}/selfsubjectaccessreviews`,
      { spec: { resourceAttributes } },
    ],
    'release as the hook does': release(
      { annotations: { [MARK]: null } },
      { leaseDurationSeconds: 1, renewTime: '2020-01-01T00:00:00.000000Z' },
    ),
    'release and keep the mark': release({}),
    'release by removing the holder': release({}, { holderIdentity: null }),
    'release a Lease that has no labels or annotations': ['PATCH', lease('bare'), free],
    'release by an update that leaves no spec': ['PUT', lease('bare'), {}],
    'free a ConfigMap lock under a holder string of its entry': rewrite(configMap('by-holder')),
    'free a ConfigMap lock under its own name, as istiod does': rewrite(configMap('by-name')),
    'free a record that has white space': rewrite(configMap('spaced'), '{ "holderIdentity" : "" }\n'),
    'free a record by removing the holder': rewrite(configMap('by-holder'), record(undefined)),
    'free an Endpoints lock': rewrite(endpoints('by-holder')),
    // The API server exempts these from every policy. docs/safety.md says so.
    'write admission policies, if its rights allow': [
      'PATCH',
      path('validatingadmissionpolicies', '', FENCE_POLICY),
      {},
    ],
  };
  for (const [what, [method, url, body]] of Object.entries(calls)) {
    test(what, async () => {
      const whole = method === 'PUT' ? { metadata: (await api.get(url)).metadata } : body;
      assert.ifError(await attempt(pod.metadata.uid, [method, url, whole]));
    });
  }
});

// The controller removes such leftovers, so they are put back for each try.
test('a release may drop what a mark, a stamp and an offer left, but not the label watched', async () => {
  const uid = crypto.randomUUID();
  await createLease('stamped', 'app_1');
  await fence(uid, { namespace, name: 'made-up', locks: [`${namespace}/stamped=app_1`] });
  const tryDropping = (label: string) =>
    until('a try that the controller did not disturb', async () => {
      const metadata = { labels: { [label]: 'true' }, annotations: ours('a') };
      const { resourceVersion } = (await api.patch(lease('stamped'), { metadata })).metadata;
      const dropped = { resourceVersion, labels: { [label]: null }, annotations: ours(null) };
      const error = await attempt(uid, ['PATCH', lease('stamped'), { ...free, metadata: dropped }]);
      return error?.status !== 409 && (error?.message ?? 'accepted');
    });
  assert.equal(await tryDropping(OFFERED), 'accepted');
  assert.match(await tryDropping(WATCHED), REFUSAL);
});

test('what is left in a namespace that is gone can be deleted', async () => {
  const name = `${namespace}-gone`;
  const url = path('namespaces', '', name);
  await api.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
  await until('the namespace to take objects', () =>
    api.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'left', namespace: name } }),
  );
  // With no finalizer it goes at the second delete, 5 s before the namespace controller would empty it.
  await api.call('PUT', `${url}/finalize`, { body: { metadata: { name }, spec: { finalizers: [] } } });
  await api.delete(url);
  await api.delete(url);
  const newcomer: Call = ['POST', path('configmaps', name), { metadata: { name: 'new' } }];
  await until(
    'admission to miss the namespace',
    async () => (await attempt(undefined, newcomer))?.status === 404,
  );
  await api.call('DELETE', path('configmaps', name, 'left'));
});

test('a Fence of another name fences nobody', async () => {
  const uid = crypto.randomUUID();
  const metadata = { name: namespace };
  await api.create({ apiVersion: 'lease-handoff.io/v1alpha1', kind: 'Fence', metadata, pods: { [uid]: {} } });
  await using cleanUp = new AsyncDisposableStack();
  cleanUp.defer(() => api.delete(path('fences', '', namespace)));
  // The API server has seen that Fence once it has seen a later entry.
  await fence(crypto.randomUUID(), { namespace, name: 'made-up' });
  assert.ifError(await attempt(uid, ['PATCH', CONFIG_MAP, {}]));
});

test('an entry without locks lets nothing through', async () => {
  const uid = crypto.randomUUID();
  await fence(uid, { namespace, name: 'made-up' });
  await assertRefused(['PATCH', lease('bare'), free], uid);
});

test('the backup loses a copy with its entry, and keeps none that someone else wrote, even for the controller', async () => {
  const uid = crypto.randomUUID();
  const strays = [crypto.randomUUID(), ...(await product.pods()).map(({ metadata }) => metadata.uid)];
  await fence(uid, { namespace, name: 'made-up', locks: [`${namespace}/freed=made-up`] });
  await until('the copy', () => isBackedUp(uid));
  await api.patch(FENCE, { pods: { [uid]: null } });
  const annotations = Object.fromEntries(strays.map((stray) => [backupKey(stray), '']));
  await api.patch(HOME, { metadata: { annotations } });
  for (const each of [uid, ...strays]) {
    await until('the copy to go', async () => !(await isBackedUp(each)));
    await until('a write', async () => !(await attempt(each, ['PATCH', CONFIG_MAP, {}])));
  }
});

const serverUrl = () => kubectl(['config', 'view', '--output=jsonpath={.clusters[0].cluster.server}']);

test("with the controller's own token, the proof holds for a fenced pod only, and as no other account", async () => {
  const [server, token] = await Promise.all([
    serverUrl(),
    kubectl(['create', 'token', PRODUCT, `--namespace=${PRODUCT}`]),
  ]);
  const job = { server, token: token.trim(), caFile: labPath('pki/ca.crt'), fenced: pod.metadata.uid };
  const program = join(ROOT, 'test/cluster/programs/prove.ts');
  const answers = await cluster.run([process.execPath, program], { input: JSON.stringify(job) });
  const { fenced, unfenced, asAnother } = JSON.parse(answers);
  assert.deepEqual([fenced, unfenced], [true, false]);
  assert.match(asAnother, /cannot impersonate resource "serviceaccounts"/);
});

test("the pod's real token is refused, and another token of its account is not", async () => {
  const inNamespace = (...args: string[]) => kubectl([`--namespace=${namespace}`, ...args]);
  await inNamespace(
    'create',
    'rolebinding',
    'all',
    '--clusterrole=admin',
    `--serviceaccount=${namespace}:default`,
  );
  const [server, bound, unbound] = await Promise.all([
    serverUrl(),
    inNamespace('create', 'token', 'default', '--bound-object-kind=Pod', '--bound-object-name=app'),
    inNamespace('create', 'token', 'default'),
    until('the pod to run', async () => isReady(await api.get(podPath(pod)))),
  ]);
  const connection = [
    '--kubeconfig=/dev/null',
    `--server=${server}`,
    `--certificate-authority=${labPath('pki/ca.crt')}`,
  ];
  const withToken = (token: string, ...args: string[]) =>
    inNamespace(...connection, `--token=${token}`, ...args);

  for (const command of [
    ['label', 'configmap', 'data', 'a=b'],
    ['exec', 'app', '--', 'true'],
  ]) {
    await assert.rejects(withToken(bound, ...command), REFUSAL);
    await withToken(unbound, ...command);
  }
  await withToken(bound, 'logs', 'app');
  await withToken(bound, 'annotate', '--overwrite', 'configmap', 'by-name', `${RECORD}=${record('')}`);
});

test('an entry with no UID does not fence the callers that are no pod', async () => {
  await api.patch(FENCE, { pods: { '': {} } });
  scene.defer(() => api.patch(FENCE, { pods: { '': null } }));
  // The API server has seen that entry once it has seen a later one.
  await fence(crypto.randomUUID(), {});
  assert.equal(await attempt(undefined, ['PATCH', CONFIG_MAP, {}]), undefined);
});
