/** Injection as the real API server and kubectl judge it. Every pod here is a dry run. */
import assert from 'node:assert/strict';
import { json } from 'node:stream/consumers';
import { describe, test } from 'node:test';
import { isInjected, waitOf } from '../../src/model/pods.ts';
import { injectManifest } from '../../src/cli/inject/inject.ts';
import { ManifestDocument } from '../../src/cli/inject/yaml/document.ts';
import { api, kubectl, labTest, open, path, until } from '../lab/index.ts';
import { SCALARS } from '../unit/cli/inject/scalars.ts';
import { workloadFiles } from '../unit/cli/inject/workloads.ts';
import { SHIM } from '../unit/inject/pods.ts';

const LABEL = 'lease-handoff.io/election';
const APP = { name: 'app', image: 'app' };

/** Waits, since admission refuses a pod until its cache has the service account. */
async function admit(namespace: string, spec: object, mode = 'pre-stop', annotations = {}) {
  const body = { metadata: { generateName: 'dry-', labels: { [LABEL]: mode }, annotations }, spec };
  const create = () => open('POST', `${path('pods', namespace)}?dryRun=All`, { body });
  const response = await until('the pod to be admitted', create, { timeout: 15_000 });
  return { pod: (await json(response)) as any, warnings: response.headers.warning ?? '' };
}

async function readByKubectl(input: string): Promise<any[]> {
  const output = await kubectl(['annotate', '--local', '-f', '-', 'none-', '-o', 'jsonpath={@}{"\\n"}'], {
    input,
  });
  return output
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

const account = (namespace: string, name: string, fields = {}) =>
  api.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace }, ...fields });

/** Without what differs between two admissions of one pod: the token volume's name, and its place in lists. */
function comparable(spec: any) {
  // Only the webhook knows the LimitRanges, and so may ask for less than the app does.
  for (const c of spec.initContainers ?? []) if (c.name === 'lease-handoff-shim') delete c.resources;
  return JSON.parse(JSON.stringify(spec).replaceAll(/kube-api-access-\w+/g, 'token'), (key, value) =>
    key === 'volumes' || key === 'volumeMounts'
      ? value.toSorted((a, b) => a.name.localeCompare(b.name))
      : value,
  );
}

describe('admission', { concurrency: true }, () => {
  labTest('a pod with no token is left alone, with a warning', async ({ namespace }) => {
    await account(namespace, 'tokenless', { automountServiceAccountToken: false });
    for (const cause of [{ automountServiceAccountToken: false }, { serviceAccountName: 'tokenless' }]) {
      const spec = { containers: [APP], ...cause };
      const { pod, warnings } = await admit(namespace, spec);
      assert.deepEqual(pod.spec, (await admit(namespace, spec, 'disabled')).pod.spec);
      assert.match(warnings, /lease-handoff: .*\[no-token\]/);
    }
  });

  labTest('a label that is no mode gets a warning that names the modes', async ({ namespace }) => {
    const { pod, warnings } = await admit(namespace, { containers: [APP] }, 'true');
    assert.equal(isInjected(pod.spec), false);
    assert.match(warnings, /pre-stop, after-exit, observe or disabled/);
  });

  labTest(
    'an after-exit pod with known keys reaches the webhook only if it asks to wait',
    async ({ namespace }) => {
      const spec = { containers: [APP, { ...APP, name: 'proxy' }] };
      const { pod } = await admit(namespace, spec, 'after-exit', { 'lease-handoff.io/wait': '1m30s' });
      assert.deepEqual([waitOf(pod.spec), pod.spec.terminationGracePeriodSeconds], [90, 120]);

      // The webhook warns of this typo whenever it sees the pod.
      const typo = { 'lease-handoff.io/container': 'ap' };
      assert.equal((await admit(namespace, spec, 'after-exit', typo)).warnings, '');
      const seen = await admit(namespace, spec, 'after-exit', { ...typo, 'lease-handoff.io/wait': 'soon' });
      assert.match(seen.warnings, /\[invalid-wait\].*\[unknown-container\]/);
      assert.deepEqual([isInjected(seen.pod.spec), seen.pod.spec.terminationGracePeriodSeconds], [false, 30]);
    },
  );

  labTest('a pod keeps its QoS class', async ({ namespace }) => {
    const amounts = { cpu: '100m', memory: '64Mi' };
    const classes = { BestEffort: {}, Burstable: { requests: amounts }, Guaranteed: { limits: amounts } };
    for (const [qosClass, resources] of Object.entries(classes)) {
      const { pod } = await admit(namespace, { containers: [{ ...APP, resources }] });
      assert.deepEqual([isInjected(pod.spec), pod.status.qosClass], [true, qosClass]);
    }
  });

  test('inject reads scalars, merge keys and repeated keys as kubectl does', async () => {
    const text = [
      'apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: sample}\nspec:',
      ...SCALARS.map(([written], i) => `  k${i}: ${written}`),
      '  merged: {a: 0, <<: [{a: 1, b: 1}, {b: 2, c: 2}], c: 3}',
      '  repeated: {a: 1, a: 2}',
      '  keys: {on: a, 010: b}',
      '  last: |\n    with no final newline',
    ].join('\n');
    const [{ spec }] = await readByKubectl(text);
    assert.deepEqual((new ManifestDocument({ text, firstLine: 1 }).value as any).spec, spec);
  });

  test('inject and kubectl read a byte order mark before a later document', async () => {
    const pod = `\uFEFFapiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: {containers: [{name: app}]}\n`;
    const { text } = injectManifest(`${pod}---\n${pod}`, { shim: SHIM, election: 'pre-stop' });
    const read = (await readByKubectl(text)).map(({ apiVersion, spec }) => [apiVersion, isInjected(spec)]);
    assert.deepEqual(read, [
      ['v1', true],
      ['v1', true],
    ]);
  });

  labTest(
    'whole manifests pass a dry run, and get one pod from inject and the webhook',
    async ({ namespace }, t) => {
      const [installer] = (await admit(namespace, { containers: [APP] })).pod.spec.initContainers;
      const shim = { image: installer.image, pullPolicy: installer.imagePullPolicy };
      const read = async (election: string) => {
        const texts = workloadFiles.map(({ text }) => injectManifest(text, { shim, election }).text);
        const objects = await readByKubectl(texts.join('\n---\n'));
        return objects.filter(({ kind, spec }) => kind === 'Pod' || spec?.template);
      };
      const [injected, originals] = await Promise.all([read('pre-stop'), read('observe')]);
      assert.ok(injected.length >= workloadFiles.length);

      const admitted = async (object: any) => {
        const { metadata, spec } = object.spec.template ?? object;
        if (spec.serviceAccountName) await account(namespace, spec.serviceAccountName);
        // Some name a PriorityClass that their own release would install.
        const portable = { ...spec, priorityClassName: undefined, priority: undefined };
        return comparable((await admit(namespace, portable, 'pre-stop', metadata.annotations)).pod.spec);
      };
      for (const [i, object] of injected.entries()) {
        await t.test(`${object.kind} ${object.metadata.name}`, async () => {
          const { name, labels, annotations } = object.metadata;
          await api.create({ ...object, metadata: { name, namespace, labels, annotations } }, '?dryRun=All');
          const byWebhook = await admitted(originals[i]);
          assert.equal(isInjected(byWebhook), isInjected((object.spec.template ?? object).spec));
          assert.deepEqual(await admitted(object), byWebhook);
        });
      }
    },
  );
});
