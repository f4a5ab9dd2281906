import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { describe, it } from 'node:test';
import { stripVTControlCharacters } from 'node:util';
import { code } from '../../../../src/cli/status/output/wording.ts';
import { renderStatus } from '../../../../src/cli/status/output/terminal.ts';
import { printableJson } from '../../../../src/cli/text.ts';
import {
  defined,
  historyOf,
  HOOKED,
  LABEL,
  lock,
  NOW,
  ownedBy,
  pod,
  renewing,
  report,
  stamped,
  started,
  UUID,
  waiter,
} from './fixtures.ts';

const documentOf = (locks, pods, { setup = {}, namespace = undefined, ...flags } = {}, more = {}) =>
  report(locks, pods, setup, { namespace, flags, ...more });
const textOf = (document, width = Infinity, wide = false) =>
  stripVTControlCharacters(renderStatus(document, width, wide));

describe('the table', () => {
  it('has a row for each lock, and advice for each workload that needs it', (t) => {
    const member = (name, metadata, spec = {}) =>
      pod({ name: `${name}-0`, ...ownedBy('StatefulSet', name), ...metadata }, spec);
    const mirror = {
      annotations: { 'kubernetes.io/config.mirror': 'x' },
      labels: { component: 'kube-scheduler' },
    };
    const pods = [
      pod(),
      member('db', { labels: { [LABEL]: 'pre-stop' } }, HOOKED),
      member('late', { labels: { [LABEL]: 'pre-stop' } }),
      pod({ name: 'job-abcde', ...ownedBy('Job', 'job') }, { hostPID: true }),
      pod(
        { name: 'kube-scheduler-node-1', namespace: 'kube-system', ...mirror },
        { hostNetwork: true, containers: [{ name: 'kube-scheduler' }] },
      ),
      ...['going', 'patient', 'rash'].map((name) =>
        waiter(90, 'enabled', {
          name: `${name}-7d4b9c6f5-abcde`,
          ...ownedBy('ReplicaSet', `${name}-7d4b9c6f5`),
        }),
      ),
    ];
    const heldBy = (holder, fields) => {
      const { name } = holder.metadata;
      return stamped(lock({ name: name.split('-')[0], holder: name, ...renewing(2, fields) }), holder);
    };
    delete pods[4].metadata.labels?.['pod-template-hash'];
    const locks = [
      lock(),
      stamped(lock({ name: 'db', holder: 'db-0' }), pods[1]),
      heldBy(pods[5], { offer: 'open' }),
      heldBy(pods[6], {}),
      heldBy(pods[7], { writer: 'kubert' }),
      lock({ name: 'late', holder: 'late-0', renewedAt: NOW - 1_800_000 }),
      lock({ name: 'job', holder: 'job-abcde' }),
      lock({ name: 'idle', holder: '' }),
      lock({ name: 'rust', holder: UUID }),
      lock({ name: 'kube-scheduler', namespace: 'kube-system', holder: `node-1_${UUID}` }),
    ];
    t.assert.fileSnapshot(
      textOf(documentOf(locks, pods), 120),
      `${import.meta.dirname}/testdata/status.txt`,
      {
        serializers: [(text) => `${text}\n`],
      },
    );
  });

  it('fits 120 columns with long names, which -o wide has in full', () => {
    const [namespace, name] = [
      'node-maintenance-operator-system',
      'node-maintenance-operator-controller-manager',
    ];
    const holder = pod(
      {
        namespace,
        name: `${name}-7d4b9c6f5-x2x9z`,
        labels: { [LABEL]: 'after-exit' },
        ...ownedBy('ReplicaSet', `${name}-7d4b9c6f5`),
      },
      { containers: [{ name: 'manager' }, { name: 'helper' }] },
    );
    const document = documentOf(
      [lock({ namespace, name: '135b1886.medik8s.io', holder: holder.metadata.name })],
      [holder],
    );
    const lines = textOf(document, 120).split('\n');
    assert.deepEqual(
      lines.filter((line) => line.length > 120),
      [],
    );
    assert.match(
      lines[1],
      /^node-.*….*medik8s\.io +deployment\/node.*….*manager .* ‼ except crash, outage, lost node$/,
    );
    assert.ok(
      textOf(document, Infinity, true).includes(`${namespace}/135b1886.medik8s.io  ${holder.metadata.name}`),
    );
  });

  it('points to -A when a namespace has no lock', () => {
    assert.equal(
      textOf(documentOf([], [], { namespace: 'apps' })),
      'No locks found for apps. Try -A, for all namespaces.',
    );
  });

  it("keeps a holder string from controlling the reader's terminal", () => {
    const holder = 'a\u001b[2J\nb\u009b\u202e';
    const document = documentOf([lock({ holder })], []);
    assert.ok(renderStatus(document, 120).includes(String.raw`"a\u001b[2J\u000ab\u009b\u202e"`));
    assert.match(printableJson(document), /^[\n -~]*$/);
    assert.equal(JSON.parse(printableJson(document)).locks[0].holder, holder);
  });
});

describe('the advice', () => {
  const slow = { histories: [historyOf({ drainSeconds: 9 })] };

  it('has the conditions and costs of a hook above each command that adds one', () => {
    const text = textOf(documentOf([lock()], [pod({ labels: { [LABEL]: 'observe' } })], {}, slow));
    const sections = text.split('\n\n').filter((section) => section.includes('kubectl -n'));
    assert.equal(sections.length, 2);
    assert.match(sections[0], /shutdown takes longer[^]*rolls the workload out[^]*kubectl -n.*"enabled"/);
    assert.match(sections[1], /Kubernetes API alone[^]*drains for 9 s[^]*kubectl -n.*"pre-stop".*\/wait/);
  });

  it('does not grow with a fleet, whose way is the targets', () => {
    const linesFor = (length) => {
      const pods = Array.from({ length }, (_, i) =>
        pod({
          name: `w${i}-7d4b9c6f5-x2x9z`,
          labels: { app: `w${i}` },
          ...ownedBy('ReplicaSet', `w${i}-7d4b9c6f5`),
        }),
      );
      const locks = pods.map(({ metadata: { name } }) => lock({ name, holder: name }));
      return textOf(documentOf(locks, pods)).split('\n');
    };
    assert.equal(linesFor(40).length - linesFor(20).length, 20);
    assert.ok(linesFor(40).includes('    lease-handoff status -A -o values > targets.yaml'));
  });

  it('warns of a rollout that deadlocks, and ends that before any other patch', () => {
    const readinessProbe = { httpGet: { path: '/leader' } };
    const holder = started(
      pod(
        { labels: { [LABEL]: 'observe' } },
        { containers: [{ ...pod().spec.containers[0], readinessProbe }] },
      ),
      { running: 1, ready: 2 },
    );
    const text = textOf(documentOf([lock()], [holder], {}, { definitions: [defined()] }));
    assert.match(text, /\[ready-only-as-leader]/);
    assert.match(/^ +kubectl .*/m.exec(text)[0], /"maxUnavailable":"100%"/);
  });
});

describe('measured endings', () => {
  const textAfter = (mode, ...endings) => {
    const histories = [historyOf(...endings)];
    return textOf(
      documentOf([lock()], [pod({ labels: { [LABEL]: mode } })], {}, { histories }),
      Infinity,
      true,
    );
  };

  it('take the place of the estimate', () => {
    assert.match(textAfter('observe', { freedBy: 'app', leaderlessSeconds: 2.04 }), /observe +gap 2s +×/);
  });

  it('are summed up for each workload', () => {
    const ending = { mode: 'after-exit', freedBy: 'controller', savedSeconds: 15 };
    const text = textAfter(
      'after-exit',
      { ...ending, leaderlessSeconds: 1.2 },
      { ...ending, leaderlessSeconds: 3 },
    );
    assert.match(text, /^deployment\/web in apps +2 +~30s +0\.2s +1\.2-3s +controller$/m);
    assert.match(text, /^In all: 2 handovers, and ~30s saved/m);
  });
});

it("shows a pod that is stuck on the shim's image, and the way out", () => {
  const stuck = pod(
    {},
    { ...HOOKED, initContainers: [{ name: 'lease-handoff-shim', image: 'gone/shim:1' }] },
  );
  const state = { waiting: { reason: 'ImagePullBackOff' } };
  stuck.status = {
    phase: 'Pending',
    initContainerStatuses: [{ name: 'lease-handoff-shim', restartCount: 0, state }],
  };
  assert.match(
    textOf(documentOf([], [stuck])),
    /web-7d4b9c6f5-x2x9z cannot start.*gone\/shim:1.*ImagePullBackOff[^]*kubectl -n apps delete pod\/web-7d4b9c6f5-x2x9z/,
  );
});

it('says why a pod was stepped down, and does not ask to recreate it', () => {
  const textFor = (note) => {
    const unhooked = pod({ labels: { 'lease-handoff.io/election': 'pre-stop' } });
    unhooked.metadata.ownerReferences[0].uid = 'uid-set';
    unhooked.metadata.annotations = { 'webhook.lease-handoff.io/injection': JSON.stringify(note) };
    return textOf(documentOf([], [unhooked])).replaceAll(/\s+/g, ' ');
  };
  assert.match(textFor({}), /Recreate/);
  const lowered = { step: 'no-hook', reason: 'injection-refused', detail: 'too\u001blong' };
  const text = textFor({ owner: 'uid-set', template: '1', ...lowered });
  assert.match(text, /was refused once it had the hook.*\(too long\) \[injection-refused]/);
  assert.doesNotMatch(text, /Recreate/);
});

describe('a suggested command', () => {
  const wordsOf = (command) =>
    execFileSync('sh', ['-c', `kubectl() { printf '%s\\n' "$@"; }; ${command}`], { encoding: 'utf8' })
      .trimEnd()
      .split('\n');

  it('survives a shell, and goes to the cluster that status read', () => {
    const scope = { context: "it's $HOME; true", kubeconfig: 'my files/*' };
    assert.deepEqual(wordsOf(documentOf([lock()], [pod()], scope).suggestions[0].command), [
      ...[
        '--kubeconfig',
        scope.kubeconfig,
        '--context',
        scope.context,
        '-n',
        'apps',
        'patch',
        'deployment/web',
        '-p',
      ],
      '{"spec":{"template":{"metadata":{"labels":{"lease-handoff.io/election":"enabled"}}}}}',
    ]);
  });

  it('is folded to any width, and a shell reads it the same', () => {
    const scope = { context: `arn:aws:eks:eu-west-1:1:cluster/it's "a, b"`, kubeconfig: 'my files/a b c d' };
    const { command } = documentOf([lock()], [pod()], scope).suggestions[0];
    for (const width of [76, 90, 120, 200]) {
      const lines = code(command, width).map((line) => stripVTControlCharacters(line));
      assert.ok(lines.every((line) => line.length <= width));
      assert.deepEqual(wordsOf(lines.join('\n')), wordsOf(command));
    }
  });

  it('labels a bare pod itself', () => {
    const { command } = documentOf([lock()], [pod({ ownerReferences: [] })]).suggestions[0];
    assert.equal(
      wordsOf(command).at(-1),
      '{"metadata":{"labels":{"lease-handoff.io/election":"after-exit"}}}',
    );
  });
});
