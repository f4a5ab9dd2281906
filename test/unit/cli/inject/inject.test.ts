import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { parse, stringify } from 'yaml';
import { injectManifest } from '../../../../src/cli/inject/inject.ts';
import { SHIM } from '../../inject/pods.ts';

const LABEL = 'lease-handoff.io/election';
const HOOK = '/.lease-handoff/shim';
const inject = (text: string, election?: string) => injectManifest(text, { shim: SHIM, election });
const hooks = (text: string) => text.split('--grace=').length - 1;
const warnings = (text: string, election?: string) =>
  inject(text, election)
    .warnings.map(({ line, message }) => `${line}: ${message}`)
    .join('\n');

const template = { metadata: { labels: { [LABEL]: 'pre-stop' } }, spec: { containers: [{ name: 'app' }] } };
const POD = `apiVersion: v1
kind: Pod
metadata:
  labels:
    ${LABEL}: pre-stop
spec:
  containers:
  - name: app
`;
const SERVICE = 'apiVersion: v1\nkind: Service\n';

describe('kinds', () => {
  const spec = { template };
  const objects = [
    { apiVersion: 'v1', kind: 'Pod', ...template },
    { apiVersion: 'v1', kind: 'PodTemplate', template },
    { apiVersion: 'v1', kind: 'ReplicationController', spec },
    ...['DaemonSet', 'Deployment', 'ReplicaSet', 'StatefulSet'].map((kind) => ({
      apiVersion: 'apps/v1',
      kind,
      spec,
    })),
    { apiVersion: 'batch/v1', kind: 'Job', spec },
    { apiVersion: 'batch/v1', kind: 'CronJob', spec: { jobTemplate: { spec } } },
  ];
  const list = { apiVersion: 'v1', kind: 'List', items: objects };
  const files = {
    documents: objects.map((object) => stringify(object)).join('---\n'),
    'documents that each have a byte order mark': objects.map((o) => `\uFEFF---\n${stringify(o)}`).join(''),
    'a List in a List': JSON.stringify({ ...list, items: [list] }),
    'JSON with tabs': JSON.stringify(list, null, '\t'),
    'a stream of JSON objects': objects.map((object) => JSON.stringify(object, null, 2)).join('\n'),
  };
  for (const [name, file] of Object.entries(files)) {
    test(`every built-in one, as ${name}`, () => assert.equal(hooks(inject(file).text), objects.length));
  }

  test('a template that a List shares stays shared', () => {
    const { text } = inject(stringify(list));
    assert.equal(hooks(text), 1);
    assert.equal(
      parse(text).items[4].spec.template.spec.containers[0].lifecycle.preStop.exec.command[0],
      HOOK,
    );
  });

  test('the items of a typed list need no type', () => {
    assert.equal(
      hooks(inject(JSON.stringify({ apiVersion: 'v1', kind: 'PodList', items: [template] })).text),
      1,
    );
  });

  test('a custom kind with a built-in name is left to the webhook', () => {
    const file = stringify({ apiVersion: 'batch.example.com/v1', kind: 'Job', spec });
    assert.equal(inject(file, 'pre-stop').text, file);
    assert.match(warnings(file), /\[custom-kind\]$/);
  });
});

describe('labels', () => {
  const unlabelled = POD.replace(`${LABEL}: pre-stop`, 'app: web');

  test('an unlabelled pod is not touched', () => {
    assert.deepEqual(inject(unlabelled), { text: unlabelled, warnings: [], labelled: 0 });
  });

  test('a mode that needs no hook adds one line', () => {
    assert.equal(
      inject(unlabelled, 'observe').text,
      unlabelled.replace('web\n', `web\n    ${LABEL}: observe\n`),
    );
  });

  test("the flag does not overrule a pod's own label", () => {
    const file = POD.replace('pre-stop', 'disabled');
    assert.equal(inject(file, 'pre-stop').text, file);
    assert.match(warnings(file, 'pre-stop'), /^1: Pod: .*"disabled".*\[label-kept\]$/);
  });

  test('a label on the workload itself is pointed out', () => {
    const spec = { template: { spec: template.spec } };
    const file = stringify({ apiVersion: 'apps/v1', kind: 'Deployment', metadata: template.metadata, spec });
    assert.match(warnings(file), /\[label-misplaced\]$/);
  });
});

describe('YAML as Kubernetes reads it', () => {
  test('`no` switches the token off', () => {
    assert.match(warnings(`${POD}  automountServiceAccountToken: no\n`), /\[no-token\]$/);
  });

  test('a grace period of 060 is 48 s', () => {
    assert.match(inject(`${POD}  terminationGracePeriodSeconds: 060\n`).text, /--grace=48\n/);
  });

  test('an edited grace period changes one line', () => {
    const { text } = inject(`${POD}  terminationGracePeriodSeconds: 10\n`);
    const edited = text.replace('Seconds: 10', 'Seconds: 20').replace('=10', '=10 # why');
    assert.equal(inject(edited).text, edited.replace('=10', '=20'));
  });

  test('lists that are indented in different ways stay so', () => {
    const file = `${POD.replace('pre-stop', 'observe')}    args:\n       - a\n    env: []\n`;
    assert.equal(
      inject(file.replace(`${LABEL}: observe`, 'a: b'), 'observe').text,
      file.replace(LABEL, `a: b\n    ${LABEL}`),
    );
  });

  test('a CRLF template keeps its line ends below the LF heading that Helm gives it', () => {
    const wrap = (text: string) => `---\n# Source: pod.yaml\n${text.replaceAll('\n', '\r\n')}`;
    assert.equal(inject(wrap(POD)).text, wrap(inject(POD).text));
  });

  test('a directive and an end marker stay', () => {
    const wrap = (text: string) => `%YAML 1.1\n---\n${text}...\n`;
    assert.equal(inject(wrap(POD)).text, wrap(inject(POD).text));
  });

  test('a key that is repeated with one value is harmless', () => {
    const file = POD.replace('  labels:\n', '  labels:\n    app: a\n    app: a\n');
    assert.deepEqual([hooks(inject(file).text), warnings(file)], [1, '']);
  });

  test('a key with two values is a warning in a document that is not changed', () => {
    const file = POD.replace('spec:', '  labels: {}\nspec:');
    assert.equal(inject(file).text, file);
    assert.match(warnings(file), /^6: "labels" gets a second value/);
  });

  test('braces and quotes inside a JSON string do not end its object', () => {
    const file = JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', data: { a: '"}} {"\\', b: '}}{' } });
    assert.equal(inject(file + file).text, file + file);
  });

  test('__proto__ is a key like any other', () => {
    const file = POD.replace('  labels:\n', '  __proto__:\n   labels:\n');
    assert.equal(inject(file).labelled, 0);
  });
});

describe('broken input', () => {
  const bomb = Array.from({ length: 30 }, (_, i) => `k${i + 1}: &k${i + 1} [*k${i}, *k${i}]`).join(', ');
  const cases: Record<string, [file: string, line: number, message: RegExp]> = {
    'a tab': [`${POD}\timage: x\n`, 9, /Tabs/],
    'an open quote in a later document': [`${POD}---\n${SERVICE}spec: "a\n`, 12, /quote/],
    'truncated JSON': ['{"apiVersion": "v1",\n"kind": "Pod"', 2, /end with a \}/],
    'a template': [`${POD}    image: {{ .Values.image }}\n`, 9, /render it first/],
    'CR line ends': [`# A pod.\n${POD}`.replaceAll('\n', '\r'), 1, /CR alone/],
    'a no-break space': [POD.replace('kind: ', 'kind:\u00A0'), 2, /no-break space/],
    'a Markdown fence': [`\`\`\`yaml\n${POD}\`\`\`\n`, 1, /Markdown/],
    'a comment in JSON': ['// A pod.\n{"kind": "Pod"}', 1, /has \/\/ comments/],
    'too many documents': ['---\n'.repeat(50_001), 50_001, /over 50000 documents/],
    prose: ['404: Not Found', 1, /not a Kubernetes object/],
    'a JSON array': ['[]', 1, /not a Kubernetes object/],
    'a List item with no kind': ['apiVersion: v1\nkind: List\nitems:\n- {}\n', 4, /not a Kubernetes object/],
    'a document with no ---': [`${POD}...\n${SERVICE}`, 10, /must start with ---/],
    'two documents run together': [SERVICE + POD, 4, /"kind" gets a second value/],
    'a key with two values': [`${POD}    name: other\n`, 9, /"name" gets a second value/],
    'a merge that kubectl lets win': [`${POD}    <<: {name: other}\n`, 9, /Put << first/],
    'a merge of text': [`${POD}    <<: text\n`, 9, /takes a map/],
    'an alias from another document': [
      `${SERVICE}a: &a []\n---\n${POD}    env: *a\n`,
      13,
      /\*a has no anchor/,
    ],
    'an alias loop': [`${SERVICE}a: &a [*a]\n`, 3, /loop/],
    'an alias bomb': [`${SERVICE}a: {k0: &k0 x, ${bomb}}\n`, 3, /too large/],
    'deep nesting': [`${SERVICE}a: ${'['.repeat(1e6)}`, 3, /nested over 200 deep/],
    'a map for a list': [`${POD}    env: {A: b}\n`, 9, /spec\.containers\[0\]\.env must be a list/],
    'a label that is not text': [POD.replace('pre-stop', 'on'), 5, /Put it in quotes/],
    'no containers': [POD.replace('containers', 'container'), 6, /spec\.containers must be a list/],
    'a quoted number': [`${POD}  terminationGracePeriodSeconds: "30"\n`, 9, /whole number/],
  };
  for (const [name, [file, line, message]] of Object.entries(cases)) {
    test(name, () => assert.throws(() => inject(file), { line, message }));
  }
});
