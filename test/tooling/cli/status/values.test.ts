/** `status -o values` goes through Helm and the chart, and the controller's own rules then say whom it enrols. */
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, describe, it } from 'node:test';
import { parse } from 'yaml';
import { parseConfig } from '../../../../src/model/config/parse.ts';
import { targetOf } from '../../../../src/model/enrolment/enrol.ts';
import { renderValues } from '../../../../src/cli/status/output/values.ts';
import { render } from '../../chart/helm.ts';
import {
  defined,
  historyOf,
  LABEL,
  lock,
  ownedBy,
  pod,
  report,
  UUID,
} from '../../../unit/cli/status/fixtures.ts';

const folder = mkdtempSync(join(tmpdir(), 'status-values-'));
after(() => rmSync(folder, { recursive: true }));

const member = (name, labels, metadata = {}) =>
  pod({
    name: `${name}-7d4b9c6f5-x2x9z`,
    labels,
    ...ownedBy('ReplicaSet', `${name}-7d4b9c6f5`),
    ...metadata,
  });
const lockOf = ({ metadata: { namespace, name } }) => lock({ namespace, name, holder: name });

function valuesFor(locks, pods, { installed = [], setup = {}, ...more }: any = {}) {
  const { targets } = parseConfig(JSON.stringify({ targets: installed }));
  const fields = { targets, targetValues: installed, release: 'lease-handoff', ...setup };
  return renderValues(report(locks, pods, fields, more));
}

function install(text) {
  const file = join(folder, 'targets.yaml');
  writeFileSync(file, text);
  const { config } = render({}, '--values', file);
  const { targets, configMapLocks } = parseConfig(config);
  const settingsOf = (each) => {
    const target = targetOf(each, targets);
    return target && [target.settings.mode, target.wait].filter(Boolean).join(' ');
  };
  return { targets, configMapLocks, installed: parse(config).targets, settingsOf };
}

describe('the values', () => {
  it('enrol the advised workloads and no other pod, also after a rollout', () => {
    const web = member('web', { app: 'web' });
    const webhook = member('webhook', { app: 'web', component: 'webhook' });
    const own = member('own', { app: 'own', [LABEL]: 'after-exit' });
    const paired = [member('pair', { on: 'yes', 'helm.sh/chart': 'pair-1' })];
    paired.push(member('pair', paired[0].metadata.labels, { name: 'standby' }));
    const scheduler = pod(
      {
        namespace: 'kube-system',
        name: 'kube-scheduler-node-1',
        labels: { component: 'kube-scheduler' },
        annotations: { 'kubernetes.io/config.mirror': 'x' },
      },
      { hostNetwork: true, containers: [{ name: 'kube-scheduler' }] },
    );
    const pods = [web, webhook, own, ...paired, scheduler];
    const locks = [
      ...[web, own, paired[0]].map(lockOf),
      lock({ namespace: 'kube-system', name: 'kube-scheduler', holder: `node-1_${UUID}` }),
    ];
    const text = valuesFor(locks, pods, { definitions: [defined()] });
    assert.match(text, /With enabled or wait[^]*next rollout[^]*helm upgrade[^]*^targets:/m);
    assert.match(text, /Left out: deployment\/own in apps/);
    assert.match(text, /Confirm that in its log/);

    const { targets, installed, settingsOf } = install(text);
    assert.equal(targets.length, 3);
    assert.deepEqual(pods.map(settingsOf), [
      'enabled 90',
      undefined,
      undefined,
      'enabled 90',
      'enabled 90',
      'after-exit',
    ]);
    const next = member('pair', { on: 'yes', 'helm.sh/chart': 'pair-2', 'pod-template-hash': 'other' });
    assert.equal(settingsOf(next), 'enabled 90');
    assert.equal(settingsOf(member('web', { app: 'web' }, { namespace: 'other' })), undefined);
    assert.deepEqual(parse(valuesFor(locks, pods, { installed })).targets, installed);
  });

  it('change one workload of a wide target, which goes on for the others', () => {
    const pods = [member('web', { app: 'web', team: 'a' }), member('other', { app: 'other', team: 'a' })];
    const wide = {
      namespace: 'app*',
      selector: { matchLabels: { team: 'a' } },
      election: 'observe',
      onCrash: 'keep',
    };
    const text = valuesFor([lockOf(pods[0])], pods, { installed: [wide] });

    const { targets, installed, settingsOf } = install(text);
    assert.deepEqual(pods.map(settingsOf), ['enabled 90', 'observe']);
    assert.deepEqual([targets[0].settings.onCrash, installed[1]], ['keep', wide]);
  });

  const web = member('web', { app: 'web' });
  const narrow = { name: 'mine', namespace: 'apps', selector: { matchLabels: { app: 'web' } } };
  const targetsFor = (pods, options = {}) => parse(valuesFor([lockOf(pods[0])], pods, options)).targets;

  it("replace a workload's own target", () => {
    const targets = targetsFor([web], { installed: [{ ...narrow, election: 'observe' }] });
    assert.deepEqual(targets, [{ ...narrow, election: 'enabled', static: false, onCrash: 'release' }]);
  });

  it('never choose pre-stop, whose conditions nobody would read for each workload', () => {
    const histories = [historyOf({ drainSeconds: 9 })];
    for (const election of ['observe', 'after-exit']) {
      assert.equal(
        targetsFor([web], { installed: [{ ...narrow, election }], histories })[0].election,
        'enabled',
      );
    }
  });

  it("carry the pod's annotations, which a target does not read", () => {
    const careful = member('web', { app: 'web' }, { annotations: { 'lease-handoff.io/on-crash': 'keep' } });
    assert.equal(targetsFor([careful])[0].onCrash, 'keep');
  });

  it('leave out what no selector can single out, and what the chart would refuse', () => {
    assert.deepEqual(targetsFor([web, member('twin', { app: 'web' })]), []);
    assert.deepEqual(targetsFor([member('web', {})]), []);
    assert.deepEqual(targetsFor([web], { setup: { namespaces: ['other'] } }), []);
  });

  it('list the namespace of a two-part lock beside those that are installed', () => {
    const halves = [lockOf(web), { ...lockOf(web), kind: 'ConfigMap' as const }];
    const labelled = member('web', { app: 'web', [LABEL]: 'pre-stop' });
    for (const holder of [web, labelled]) {
      const text = valuesFor(halves, [holder], { setup: { configMapLocks: ['other'] } });
      assert.deepEqual(install(text).configMapLocks, ['other', 'apps']);
      assert.equal(parse(text).endpointsLocks, undefined);
    }
  });

  it('list none for a record that is left over from before the Lease', () => {
    const old = { ...lockOf(web), kind: 'ConfigMap' as const, holder: 'old', renewedAt: 0 };
    assert.deepEqual(Object.keys(parse(valuesFor([lockOf(web), old], [web]))), ['targets']);
  });

  it("keep a target's word on acting outside the API, and say whom `container` must name", () => {
    const installed = [{ ...narrow, election: 'observe', actsOutsideApi: false, container: 'app' }];
    const text = valuesFor([lockOf(web)], [web], { installed });
    assert.equal(install(text).targets[0].settings.actsOutsideApi, false);
    assert.match(text.replaceAll('\n#', ''), /the only one that acts as leader.*elector sidecar/);
  });

  it('are refused if the installed targets cannot be read', () => {
    assert.throws(() => targetsFor([web], { setup: { state: 'unknown' } }), /would remove them/);
  });

  it('keep a name from the cluster within its comment', () => {
    const odd = pod({ labels: { app: 'web' }, ...ownedBy('Thing', 'x\nreplicas: 0') });
    assert.deepEqual(Object.keys(parse(valuesFor([lockOf(odd)], [odd]))), ['targets']);
  });
});
