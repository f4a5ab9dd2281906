/** Many Deployments of one replica, all rolled at once, as by the upgrade of a platform. */
import { Handover } from '../../../lab/handover.ts';
import { CLIENT_GO_TIMINGS, isReady, sleep, until, type Elector, type Json } from '../../../lab/index.ts';
import { sampleOf, type Sample } from '../handovers/sample.ts';
import type { Scenario } from '../handovers/scenarios.ts';
import { summarise } from '../handovers/summary.ts';
import { isHooked, WAYS, type Way } from '../handovers/ways.ts';
import { openBenchScene, type Part } from '../part.ts';
import { atLeast, times } from '../report/report.ts';
import { hasStamps } from '../stamps.ts';
import { median, most } from '../statistics.ts';

const WAIT = { every: 1000, timeout: 150_000 };
const CALM_MS = 3000;
/**
 * At 100 ms, the writes of 30 leaders alone would take two cores. Slower writes can only lengthen a gap,
 * by up to their period.
 */
const WRITE_PERIOD = '500ms';

const scenarioOf = (leaders: number): Scenario => ({
  name: 'wait-many',
  title: `${leaders} surge rollouts at once, no drain`,
  measure: 'gap',
  ending: { maxSurge: 1, maxUnavailable: 0 },
  replicas: 1,
  timings: CLIENT_GO_TIMINGS,
  drain: 0,
  ways: ['none', 'pre-stop-wait'],
  handovers: leaders,
});

async function rollAll(scenario: Scenario, way: Way, log: (message: string) => void): Promise<Sample[]> {
  const { name, timings, drain, replicas, handovers: length, ending } = scenario;
  await using scene = await openBenchScene(`${name}-${way}`);
  const { deploy, history } = scene;
  const electors = await Promise.all(
    Array.from({ length }, (_, i) =>
      deploy({
        ...WAYS[way].options,
        name: `app-${i}`,
        locks: [`app-${i}`],
        timings,
        drain,
        replicas,
        flags: { 'write-every': WRITE_PERIOD },
        patch: (_pod, workload) => (workload.spec.strategy = { rollingUpdate: ending }),
      }),
    ),
  );
  const leaderOf = (elector: Elector): Json =>
    elector
      .pods()
      .find((pod) => isReady(pod) && history.writes(elector.lock).at(-1)?.pod === pod.metadata.name);
  const isSet = (pod: Json): boolean => pod && (!isHooked(way) || hasStamps(history, pod));
  await until('every pod to lead', () => electors.map(leaderOf).every(isSet), WAIT);
  await sleep(CALM_MS);

  log(`rolling ${length} Deployments of ${way}`);
  const handovers = electors.map((elector) => new Handover(history, leaderOf(elector), elector.lock));
  await Promise.all(electors.map((elector) => elector.restart()));
  // One check for all, since the harness must not take the CPU that the handovers need.
  await until(
    'every successor',
    () => handovers.every((each) => each.succession() && each.removal()),
    WAIT,
  ).catch((error: Error) => log(error.message));
  const done = handovers.filter((each) => each.succession());
  for (const handover of done) await handover.finished(WAIT);

  // The next way must not share the machine with these pods as they stop.
  await Promise.all(electors.map((elector) => elector.remove()));
  await until('the pods to be gone', () => history.current('pods').length === 0, WAIT);
  return done.map((handover) => sampleOf(scenario, way, handover));
}

export const waitMany: Part = {
  name: 'wait-many',
  async run({ quick, log }) {
    const scenario = scenarioOf(quick ? 3 : 30);
    const plain = await rollAll(scenario, 'none', log);
    const ours = await rollAll(scenario, 'pre-stop-wait', log);

    const report = summarise(scenario, [...plain, ...ours]);
    const gaps = (samples: Sample[]): number[] => samples.map(({ gap }) => gap);
    const what = `The worst of ${ours.length} gaps with wait: how much shorter than the median with no label`;
    const verdict = atLeast(what, median(gaps(plain)) / most(gaps(ours)), 10, times);
    return { ...report, verdicts: [verdict, ...report.verdicts] };
  },
};
