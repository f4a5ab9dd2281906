/** The chart's ServiceMonitor, alerts and dashboard under a real Prometheus. The cases build on each other. */
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import {
  api,
  deletePod,
  electorArgs,
  GATE_POLICY,
  labTest,
  path,
  pathOf,
  product,
  reported,
  until,
} from '../lab/index.ts';
import { MONITORING, render } from '../tooling/chart/helm.ts';
import { query, startPrometheus } from './prometheus.ts';

/** These two fire after 10 s here, in place of 5 minutes. Every other rule is as the chart has it. */
const HASTENED = ['LeaseHandoffGateMissing', 'LeaseHandoffDown'];
const SLOWLY = { every: 2000, timeout: 120_000 };

const { one } = render(MONITORING);
const { panels } = JSON.parse(one('ConfigMap', 'lease-handoff-dashboard').data['lease-handoff.json']);

const ask = ({ expr }) => query(expr.replaceAll(/\$__(rate_interval|range)/g, '10m'));
const total = (series) => series.reduce((sum, { value }) => sum + value, 0);
const shown = async (title) => total(await ask(panels.find((panel) => panel.title === title).targets[0]));
const firing = async () => (await query('ALERTS{alertstate="firing"}')).map(({ labels }) => labels.alertname);
const fires = (alert) => until(`${alert} to fire`, async () => (await firing()).includes(alert), SLOWLY);

let stop;
before(async () => {
  // New replicas have counted nothing, whatever the lab was used for.
  await product.scale(0);
  await product.scale(2);
  const rules = one('PrometheusRule').spec;
  for (const rule of rules.groups[0].rules) if (HASTENED.includes(rule.alert)) rule.for = '10s';
  stop = await startPrometheus(one('ServiceMonitor').spec, rules);
});
after(() => stop?.());

test("it finds both replicas, under the job's name that the rules expect", async () => {
  await until('two targets', async () => (await shown('Replicas up')) === 2, SLOWLY);
  const scraped = (await query('up{job="lease-handoff"}')).map(({ labels }) => labels.pod);
  assert.deepEqual(scraped.sort(), (await product.pods()).map(({ metadata }) => metadata.name).sort());
});

labTest('the dashboard shows the very first release, and names its workload', async (scene) => {
  const { deploy, namespace } = scene;
  const web = await deploy({ mode: 'pre-stop', drain: 1 });
  const { leader } = await web.settled();
  const labels = `{workload_namespace="${namespace}",workload="web",lock="${namespace}/lock"}`;
  const handovers = () => query(`lease_handoff_workload_handovers_total${labels}`);
  await until('its series in both replicas', async () => (await handovers()).length === 2, SLOWLY);
  assert.equal(await shown('Locks released'), 0);

  await deletePod(leader);
  await web.successor(leader);
  for (const title of ['Locks released', 'Handovers', 'Time saved'])
    await until(`"${title}" to rise`, async () => (await shown(title)) > 0, SLOWLY);
  assert.equal(total(await handovers()), 1);
});

labTest('after an offer too, every query of the dashboard has data, and no alert fires', async (scene) => {
  const web = await scene.deploy({ mode: 'pre-stop', replicas: 1, annotations: { wait: '60s' }, drain: 1 });
  const { leader } = await web.settled();
  await deletePod(leader);
  await reported(scene.history, 'successor-asked');
  for (const { title, targets } of panels) {
    for (const target of targets) {
      const hasData = async () => (await ask(target)).some(({ value }) => Number.isFinite(value));
      await until(`data for "${title}": ${target.expr}`, hasData, { ...SLOWLY, timeout: 20_000 });
    }
  }
  assert.deepEqual(await firing(), []);
});

labTest('a lock that the next pod does not take fires LeaseHandoffStalled', async ({ deploy }) => {
  const web = await deploy({ mode: 'after-exit', replicas: 1, drain: 0, timings: [15, 10, 2] });
  await web.settled();
  const value = electorArgs({ locks: [], flags: { 'write-every': '1h' } });
  await api.patch(pathOf(web.manifest), [
    { op: 'replace', path: '/spec/template/spec/containers/0/args', value },
  ]);
  await fires('LeaseHandoffStalled');
});

test('no counter or histogram has begun above 0 in all this', async () => {
  const ours = '{__name__=~"lease_handoff_.*_(total|count)"}';
  const names = new Set((await query(ours)).map(({ labels }) => labels.__name__));
  assert.ok(names.size >= 8);
  for (const name of names) {
    // The API server may call the webhook before the first scrape, but a series must be there from that scrape on.
    const late = `count_over_time(${name}[1h]) < on(pod) group_left count_over_time(lease_handoff_wakes_total[1h])`;
    assert.deepEqual(await query(`min_over_time(${name}[1h]) > 0 and ${late}`), [], name);
  }
});

test("deleting the gate's binding fires LeaseHandoffGateMissing, until it is applied again", async (t) => {
  t.after(() => product.install(product.values()));
  await api.delete(path('validatingadmissionpolicybindings', '', GATE_POLICY));
  await fires('LeaseHandoffGateMissing');
  await product.install(product.values());
  await until('the alert to end', async () => !(await firing()).includes('LeaseHandoffGateMissing'), SLOWLY);
});

test('with no replica, LeaseHandoffDown fires', async (t) => {
  t.after(() => product.scale(2));
  await product.scale(0);
  await fires('LeaseHandoffDown');
});
