import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { describe, it } from 'node:test';
import { stripVTControlCharacters } from 'node:util';
import { toDocument } from '../../../src/diagnose/status/document.ts';
import { renderStatus } from '../../../src/diagnose/status/render.ts';
import { printableJson } from '../../../src/diagnose/text.ts';
import {
  HOOKED,
  LABEL,
  lock,
  ownedBy,
  pod,
  renewing,
  report,
  setupOf,
  stamped,
  UUID,
  waiter,
} from '../core/status/fixtures.ts';

const documentOf = (locks, pods, scope = {}) =>
  toDocument(report(locks, pods), { setup: setupOf(), notes: [], ...scope });
const textOf = (document, width = Infinity) => stripVTControlCharacters(renderStatus(document, width));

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
        waiter(90, 'pre-stop', {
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
      lock({ name: 'late', holder: 'late-0' }),
      lock({ name: 'job', holder: 'job-abcde' }),
      lock({ name: 'idle', holder: '' }),
      lock({ name: 'rust', holder: UUID }),
      lock({ name: 'kube-scheduler', namespace: 'kube-system', holder: `node-1_${UUID}` }),
    ];
    t.assert.fileSnapshot(
      textOf(documentOf(locks, pods), 110),
      `${import.meta.dirname}/testdata/status.txt`,
      {
        serializers: [(text) => `${text}\n`],
      },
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
    assert.ok(renderStatus(document, 80).includes(String.raw`"a\u001b[2J\u000ab\u009b\u202e"`));
    assert.match(printableJson(document), /^[\n -~]*$/);
    assert.equal(JSON.parse(printableJson(document)).locks[0].holder, holder);
  });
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
      '{"spec":{"template":{"metadata":{"labels":{"lease-handoff.io/election":"pre-stop"}}}}}',
    ]);
  });

  it('labels a bare pod itself', () => {
    const { command } = documentOf([lock()], [pod({ ownerReferences: [] })]).suggestions[0];
    assert.equal(
      wordsOf(command).at(-1),
      '{"metadata":{"labels":{"lease-handoff.io/election":"after-exit"}}}',
    );
  });
});
