/** Many Deployments of one replica, all rolled at once, as by the upgrade of a platform. */
import { CLIENT_GO_TIMINGS, sleep, until } from '../../../lab/index.ts';
import { beginHandover, electCrowd } from '../handovers/crowd.ts';
import { sampleOf, type Sample } from '../handovers/sample.ts';
import type { Scenario } from '../handovers/scenarios.ts';
import { summarise } from '../handovers/summary.ts';
import type { Way } from '../handovers/ways.ts';
import { openBenchScene, type Part } from '../part.ts';
import { atLeast, times } from '../report/report.ts';
import { median, most } from '../statistics.ts';

const WAIT = { every: 1000, timeout: 150_000 };
const CALM_MS = 3000;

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
  await using scene = await openBenchScene(`${scenario.name}-${way}`);
  const { history } = scene;
  const members = await electCrowd(scene, [{ ...scenario, ways: [way] }]);
  await sleep(CALM_MS);

  log(`rolling ${members.length} Deployments of ${way}`);
  const electors = members.map(({ elector }) => elector);
  const handovers = electors.map((elector) => beginHandover(history, elector));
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
  return done.map((handover) => sampleOf(scenario, way, handover, history));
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
