/** The time to a new leader, or the gap in the work: one part for each scenario. */
import { CLIENT_GO_TIMINGS } from '../../../lab/index.ts';
import { roughSeconds, runElection } from '../handovers/election.ts';
import type { Sample } from '../handovers/sample.ts';
import { EXITS, handoversOf, OTHERS, type Scenario } from '../handovers/scenarios.ts';
import { planned, summarise } from '../handovers/summary.ts';
import type { Way } from '../handovers/ways.ts';
import type { Part, Settings } from '../part.ts';
import { seconds, type Report } from '../report/report.ts';

/** The number of handovers of each election. A way gets as many elections as it needs to finish in about that time. */
function split(scenario: Scenario, way: Way, withinSeconds: number): number[] {
  const handovers = handoversOf(scenario, way);
  // The kubelet delays the restart after a second crash.
  const each =
    scenario.ending === 'crash' ? 1 : Math.max(1, Math.floor(withinSeconds / roughSeconds(scenario, way)));
  const elections = Math.ceil(handovers / each);
  return Array.from({ length: elections }, (_, i) => Math.floor((handovers + i) / elections));
}

async function measure(scenario: Scenario, withinSeconds: number, { log }: Settings): Promise<Report> {
  const samples: Sample[] = [];
  const collect = async (way: Way, handovers: number): Promise<void> => {
    try {
      for await (const sample of runElection(scenario, way, handovers)) {
        samples.push(sample);
        const done = `${samples.length}/${planned(scenario)}`;
        log(
          `${done} ${way}: ${seconds(sample[scenario.measure])}${sample.twoWriters ? ', two writers' : ''}`,
        );
      }
    } catch (error) {
      log(`an election of ${way} failed: ${(error as Error).message}`);
    }
  };
  await Promise.all(
    scenario.ways.flatMap((way) => split(scenario, way, withinSeconds).map((share) => collect(way, share))),
  );
  return summarise(scenario, samples);
}

const shrink = (scenario: Scenario): Scenario => ({
  ...scenario,
  handovers: 1,
  more: {},
  timings: CLIENT_GO_TIMINGS,
  ...(scenario.startUp && { startUp: 3 }),
});

const partsOf = (scenarios: Scenario[], withinSeconds: number): Part[] =>
  scenarios.map((scenario) => ({
    name: scenario.name,
    run: (settings) => measure(settings.quick ? shrink(scenario) : scenario, withinSeconds, settings),
  }));

export const exitParts = partsOf(EXITS, 180);
export const otherHandoverParts = partsOf(OTHERS, 400);
