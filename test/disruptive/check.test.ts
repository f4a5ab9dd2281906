/** Breaks the subject of each check, and puts it back. */
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { after, describe, it } from 'node:test';
import { createCa, issueLeaf } from '../../src/cli/certs/issue.ts';
import { runChecks } from '../../src/cli/check/runner.ts';
import { AFTER_INSTALL, BEFORE_INSTALL } from '../../src/cli/check/checklist.ts';
import { readStatus } from '../../src/cli/status/command.ts';
import { connect } from '../../src/cluster/client/connect.ts';
import {
  api,
  BACKUP_POLICY,
  deleteByForce,
  enforcePolicy,
  FENCE_POLICY,
  helm,
  labPath,
  labTest,
  NODE_NAME,
  path,
  PRODUCT,
  product,
  ROOT,
  until,
} from '../lab/index.ts';
import { loopbackKubeconfig } from '../lab/loopback.ts';

const admin = await loopbackKubeconfig();
const nobody = await loopbackKubeconfig('nobody');
const WEBHOOK = path('mutatingwebhookconfigurations', '', PRODUCT);
const BINDING = path('validatingadmissionpolicybindings', '', FENCE_POLICY);
const GATE_BINDING = path('validatingadmissionpolicybindings', '', `${PRODUCT}-gate`);
const FENCE = path('fences', '', 'default');

/** The result of one check, which runs after those that it needs. */
async function run(id, { kubeconfig = admin, server = '', table = AFTER_INSTALL, pull = undefined } = {}) {
  const needed = (name) => [name, ...(table.find((check) => check.id === name)?.needs ?? []).flatMap(needed)];
  const checks = table.filter((check) => needed(id).includes(check.id));
  const context = { api: connect({ kubeconfig }), pull, signal: new AbortController().signal };
  if (server) Object.assign(context.api.config.getCurrentCluster(), { server });
  return (await Array.fromAsync(runChecks(checks, context, { waitMs: 0, signal: context.signal }))).at(-1);
}

/** `expected` is matched against "result: message → remedy". The API server learns of a change a moment late. */
const gives = (id, expected, options = {}) =>
  until(
    `${id} to give ${expected}`,
    async () => {
      const { result, message, remedy } = await run(id, options);
      assert.match(`${result}: ${message} → ${remedy}`, expected);
      return true;
    },
    { every: 300 },
  );

/** Deletes the object or, given a patch, changes it, until the test ends. */
async function damage(t, url, patch?) {
  const old = await api.get(url);
  const fields = { uid: undefined, resourceVersion: undefined, finalizers: undefined };
  await (patch ? api.patch(url, patch) : deleteByForce(url));
  t.after(() =>
    until(`${url} to be restored`, async () => {
      if (!patch) return api.create({ ...old, metadata: { ...old.metadata, ...fields } });
      const { resourceVersion, finalizers } = (await api.get(url)).metadata;
      return api.call('PUT', url, {
        body: { ...old, metadata: { ...old.metadata, resourceVersion, finalizers } },
      });
    }),
  );
}

const replace = (pointer, value) => [{ op: 'replace', path: pointer, value }];
const tls = (name) => readFileSync(labPath('tls', name), 'utf8');

describe('check', () => {
  after(() => product.ready());

  it('passes a sound install, and leaves nothing behind', async () => {
    const { ok, checks } = JSON.parse(await product.cli(['check', '-o', 'json']));
    assert.equal(ok, true);
    assert.deepEqual(
      checks.map(({ id, result }) => [id, result]),
      // The pods of the lab's targets exist only while their own tests run.
      AFTER_INSTALL.map(({ id }) => [id, id === 'targets' ? 'warning' : 'ok']),
    );
    const { pods = {} } = await api.get(FENCE);
    assert.deepEqual(
      Object.values<any>(pods).filter(({ name }) => name === 'lease-handoff-check'),
      [],
    );
    assert.deepEqual(await api.list(path('leases', PRODUCT)), []);
    assert.deepEqual(await api.list(path('jobs', 'default')), []);
  });

  it('image-pull: no node, and Ctrl-C while it waits for one', async (t) => {
    const node = path('nodes', '', NODE_NAME);
    t.after(() => api.patch(node, { spec: { unschedulable: null } }));
    await api.patch(node, { spec: { unschedulable: true } });
    const probes = () => api.list(`${path('pods', 'default')}?labelSelector=batch.kubernetes.io/job-name`);
    await until('earlier probes to be gone', async () => (await probes()).length === 0);

    const child = spawn(process.execPath, [join(ROOT, 'src/cli/main.ts'), 'check', '--kubeconfig', admin]);
    t.after(() => child.kill());
    const exit = once(child, 'exit');
    await until('its pod', async () => (await probes()).length === 1);
    child.kill('SIGINT');
    assert.deepEqual(await exit, [130, null]);
    assert.deepEqual(await api.list(path('jobs', 'default')), []);

    await gives('image-pull', /^warning: .* not proven: after 1 s, no node .*unschedulable/, {
      pull: { seconds: 1 },
    });
    await until('the pods to be gone', async () => (await probes()).length === 0);
  });

  it('fence: a binding that only audits, which also makes the exit status 1', async (t) => {
    await damage(t, BINDING, { spec: { validationActions: ['Audit'] } });
    await gives('fence', /^failed: a fenced pod's write was accepted → Apply the chart/);
    await assert.rejects(product.cli(['check', '--wait', '0', '--pull', 'skip']), {
      code: 1,
      stdout:
        /^× fence +a fenced pod's write was accepted\n +→ Apply the chart.*\n(√ .*\n)+\n1 check failed, with 1 warning\.$/m,
    });
  });

  const faults: [string, string, string, any, RegExp][] = [
    [
      'fence',
      'no binding',
      BINDING,
      undefined,
      /^failed: there is no ValidatingAdmissionPolicyBinding .* → Apply the chart/,
    ],
    [
      'fence-backup',
      'no policy',
      path('validatingadmissionpolicies', '', BACKUP_POLICY),
      undefined,
      /^failed: there is no ValidatingAdmissionPolicy .*-backup → Apply the chart/,
    ],
    [
      'gate',
      'a binding that only warns',
      GATE_BINDING,
      { spec: { validationActions: ['Warn'] } },
      /^failed: the gate's probe was accepted → Apply the chart/,
    ],
    [
      'proof-account',
      'a lost binding',
      path('rolebindings', PRODUCT, `${PRODUCT}-proof`),
      undefined,
      /^failed: a dry run as lease-handoff-proof was refused: .*cannot patch.* → Apply the chart/,
    ],
    [
      'controller-rights',
      'no right to impersonate the proof account',
      path('rolebindings', PRODUCT, `${PRODUCT}-prover`),
      undefined,
      /^failed: the controller may not impersonate serviceaccounts in lease-handoff → /,
    ],
    [
      'controller-rights',
      'no right to watch its settings',
      path('rolebindings', PRODUCT, `${PRODUCT}-config`),
      undefined,
      /^warning: the controller may not list configmaps in .* a change of targets needs a restart → /,
    ],
    [
      'install',
      'settings that are not valid',
      path('configmaps', PRODUCT, PRODUCT),
      { data: { 'config.yaml': 'namespaces: 1' } },
      /^failed: the ConfigMap .* is not valid \(namespaces: .* → .*CLI of the install's version/,
    ],
    [
      'cli-version',
      'another version',
      path('deployments', PRODUCT, PRODUCT),
      { metadata: { labels: { 'app.kubernetes.io/version': '0.0.1' } } },
      /^warning: .* the install is 0.0.1 → Use the CLI/,
    ],
    [
      'controller-rights',
      'a lost binding',
      path('clusterrolebindings', '', `${PRODUCT}-elections`),
      undefined,
      /^failed: the controller may not get pods.* → .*restore its roles/,
    ],
    [
      'shim-rights',
      'a lost binding',
      path('clusterrolebindings', '', `${PRODUCT}-shim`),
      undefined,
      /^failed: service accounts may not get leaders → .*system:serviceaccounts/,
    ],
    [
      'shim-rights',
      'no right to watch the Fence',
      path('clusterrolebindings', '', `${PRODUCT}-fence-reader`),
      undefined,
      /^failed: service accounts may not list fences.* → .*system:serviceaccounts/,
    ],
    [
      'certificate',
      'another CA',
      WEBHOOK,
      replace('/webhooks/0/clientConfig/caBundle', btoa(createCa(1).cert)),
      /^failed: the certificate is not signed by .* → .*cainjector/,
    ],
    [
      'webhook',
      'no configuration',
      WEBHOOK,
      undefined,
      /^failed: there is no MutatingWebhookConfiguration .* → Apply the chart/,
    ],
    [
      'injection',
      'a webhook that fails open',
      WEBHOOK,
      replace('/webhooks/0/clientConfig/service/name', 'absent'),
      /^failed: .* came back without the hook → .*firewall/,
    ],
    [
      'lease-webhooks',
      'no entry for the hand-over',
      WEBHOOK,
      [{ op: 'remove', path: '/webhooks/1' }],
      /^failed: .* has no entry hand-over.lease-handoff.io → Apply the chart/,
    ],
    [
      'lease-webhooks',
      'entries in the wrong order',
      WEBHOOK,
      [{ op: 'move', from: '/webhooks/5', path: '/webhooks/1' }],
      /^failed: hand-over.* must come before stamp/,
    ],
    [
      'stamp',
      'a webhook that fails open',
      WEBHOOK,
      replace('/webhooks/5/clientConfig/service/name', 'absent'),
      /^failed: .* came back without a stamp → .*selectors/,
    ],
  ];
  for (const [id, fault, url, patch, expected] of faults) {
    it(`${id}: ${fault}`, async (t) => {
      await gives(id, /^ok/);
      await damage(t, url, patch);
      await gives(id, expected);
    });
  }

  it('controller-rights: none for the history, which is only a warning', async (t) => {
    const role = path('clusterroles', '', PRODUCT);
    const { rules } = await api.get(role);
    await damage(t, role, {
      rules: rules.filter(({ resources }) => !resources.includes('handoverhistories')),
    });
    await gives(
      'controller-rights',
      /^warning: the controller may not create handoverhistories.* → .*its roles/,
    );
  });

  it('controller-rights: none for LimitRanges, which is only a warning', async (t) => {
    const role = path('clusterroles', '', `${PRODUCT}-elections`);
    const { rules } = await api.get(role);
    await damage(t, role, { rules: rules.filter(({ resources }) => !resources.includes('limitranges')) });
    await gives('controller-rights', /^warning: the controller may not list limitranges.* init container /);
  });

  const bothReplicasGive = (metric, value) =>
    until(`${metric} to be ${value}`, async () => (await product.metrics()).sum(metric) === 2 * value);

  it('gate: no binding, which a metric shows too', async (t) => {
    await bothReplicasGive('lease_handoff_gate_in_place', 1);
    await damage(t, GATE_BINDING);
    await gives('gate', /^failed: there is no ValidatingAdmissionPolicyBinding .*-gate → Apply the chart/);
    await bothReplicasGive('lease_handoff_gate_in_place', 0);
  });

  it('fence-entries: a pod that the controller may not read, which a metric shows too', async (t) => {
    const uid = crypto.randomUUID();
    await damage(t, path('clusterrolebindings', '', `${PRODUCT}-elections`));
    await gives('controller-rights', /^failed/);
    t.after(() => api.patch(FENCE, { pods: { [uid]: null } }));
    await api.patch(FENCE, { pods: { [uid]: { namespace: 'default', name: 'hidden' } } });
    await gives(
      'fence-entries',
      /^warning: the controller cannot lift .*it may not get the pod .* → Give the/,
    );
    await until(
      'the metric',
      async () => (await product.metrics()).sum('lease_handoff_fence_stuck_entries') >= 2,
    );
  });

  it('fence-entries: a Fence that is nearly full', async (t) => {
    const uid = crypto.randomUUID();
    t.after(() => api.patch(FENCE, { pods: { [uid]: null } }));
    await api.patch(FENCE, {
      pods: { [uid]: { namespace: 'default', name: 'big', locks: ['x'.repeat(110_000)] } },
    });
    await gives('fence-entries', /^warning: the Fence holds .*% full → Look for pods/);
  });

  it("fence-backup: a cluster's own policy that protects Namespaces", async (t) => {
    const resourceRules = [
      { apiGroups: [''], apiVersions: ['v1'], resources: ['namespaces'], operations: ['UPDATE'] },
    ];
    const validations = [
      { expression: "!request.userInfo.username.startsWith('system:serviceaccount:lease-handoff:')" },
    ];
    await enforcePolicy((undo) => t.after(undo), 'protect-namespaces', {
      matchConstraints: { resourceRules },
      validations,
    });
    await gives('fence-backup', /^failed: .* was refused: .*protect-namespaces.* → Let the service account/);
  });

  it('certificate-expiry: ten days left', async (t) => {
    const { cert, key } = issueLeaf({ cert: tls('ca.crt'), key: tls('ca.key') }, PRODUCT, 10.5);
    await damage(t, path('secrets', PRODUCT, `${PRODUCT}-tls`), {
      data: { 'tls.crt': btoa(cert), 'tls.key': btoa(key) },
    });
    await gives('certificate-expiry', /^warning: the certificate expires in 10 days.* → .*renew/);
  });

  // The lab cannot be older than the product needs, so a stand-in gives the version.
  it('kubernetes-version and api-server: an old cluster, and none', async (t) => {
    const old = createServer((_, response) => response.end('{"gitVersion":"v1.29.9"}')).listen(
      0,
      '127.0.0.1',
    );
    t.after(() => old.close());
    await once(old, 'listening');
    const server = `http://127.0.0.1:${(old.address() as any).port}`;
    await gives('kubernetes-version', /^failed: Kubernetes v1.29.9 is older than 1.30 → Upgrade/, { server });
    old.close();
    await gives('api-server', /^failed: cannot reach .* → .*--context/, { server });
  });

  it('--pre: a user without rights, no cert-manager, and an earlier install', async () => {
    const table = BEFORE_INSTALL;
    await gives('installer-rights', /^failed: you may not create .* → .*administrator/, {
      table,
      kubeconfig: nobody,
    });
    await gives('cert-manager', /^warning: cert-manager is not installed.* → .*lease-handoff certs/, {
      table,
    });
    await gives('no-other-install', /^warning: there is an install in the namespace lease-handoff → /, {
      table,
    });
  });

  labTest('replicas, crds and install: down to no install at all', async ({ deploy, namespace, defer }) => {
    const before = product.values();
    defer(() => product.install(before));
    const web = await deploy({ replicas: 1, drain: 0 });
    const status = (kubeconfig) => readStatus({ kubeconfig, namespace, look: 0 });
    const reasons = async () => (await status(admin)).locks[0].reasons.map(({ code }) => code);

    await Promise.all([product.scale(0), web.leader()]);
    await gives('replicas', /^failed: the controller is scaled to zero → .*kubectl .* scale/);
    await until('status to miss the controller', async () => (await reasons()).includes('controller-down'));

    await api.delete(path('customresourcedefinitions', '', 'handoverhistories.lease-handoff.io'));
    await gives('crds', /^warning: the cluster lacks handoverhistories.* only estimates → .*CRDs/);
    await api.delete(path('customresourcedefinitions', '', 'leaders.lease-handoff.io'));
    await gives('crds', /^failed: the cluster lacks leaders.lease-handoff.io, .* → .*CRDs/);

    // A finalizer that outlasts the release keeps the Fence's CRD, which a new install must not adopt.
    await api.patch(FENCE, { metadata: { finalizers: ['example.com/slow'] } });
    await helm(['uninstall', PRODUCT, '--namespace', PRODUCT]);
    await assert.rejects(product.install(before), /is still being deleted: run .*lease-handoff uninstall/);
    await api.patch(FENCE, { metadata: { finalizers: null } });
    await product.uninstall();
    assert.equal(await api.find(path('customresourcedefinitions', '', 'fences.lease-handoff.io')), undefined);
    await gives('install', /^failed: there is no install in any namespace → Install the chart/);
    assert.match(
      await product.cli(['check', '--pre']),
      /^√ no-other-install[^]*^All checks passed, with 1 warning\.$/m,
    );
    assert.deepEqual(await reasons(), ['not-labelled', 'not-installed']);
    assert.equal((await status(admin)).suggestions[0].mode, 'enabled');
  });
});
