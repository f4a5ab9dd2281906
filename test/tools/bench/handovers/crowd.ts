/** Many Deployments of one replica in one namespace, whose leaders all end at once. */
import { Handover } from '../../../lab/handover.ts';
import {
  isReady,
  sleep,
  until,
  type Elector,
  type History,
  type Json,
  type Scene,
} from '../../../lab/index.ts';
import type { Part, Settings } from '../part.ts';
import { hasStamps } from '../stamps.ts';
import { optionsOf, prepareLease } from './election.ts';
import type { Sample } from './sample.ts';
import type { Scenario } from './scenarios.ts';
import { summarise } from './summary.ts';
import { isHooked, type Way } from './ways.ts';

export interface Member {
  scenario: Scenario;
  way: Way;
  elector: Elector;
}

/** The samples of a fault that several scenarios share, by the scenario's name. */
export type Samples = { name: string; sample: Sample }[];

/**
 * At 100 ms, the writes of 30 leaders alone would take two cores. Slower writes can only lengthen a gap,
 * by up to their period.
 */
const WRITE_PERIOD = '500ms';

function leaderOf(history: History, elector: Elector): Json {
  const writer = history.writes(elector.lock).at(-1)?.pod;
  return elector.pods().find((pod) => isReady(pod) && pod.metadata.name === writer);
}

export const beginHandover = (history: History, elector: Elector): Handover =>
  new Handover(history, leaderOf(history, elector), elector.lock);

/** One election for each handover of each way. `place` gets a pod, and its number within its way. */
export async function electCrowd(
  { deploy, history, namespace }: Scene,
  scenarios: Scenario[],
  place?: (pod: Json, index: number) => void,
): Promise<Member[]> {
  const elect = async (scenario: Scenario, way: Way, index: number): Promise<Member> => {
    const [lease, , retry] = scenario.timings;
    const name = `${way}-${lease}-${index}`;
    // Otherwise the end would come at the same point of every leader's renewals.
    await sleep((index / scenario.handovers) * retry * 1000);
    await prepareLease(scenario, way, namespace, name);
    const options = await optionsOf(scenario, way);
    const elector = await deploy({
      ...options,
      name,
      locks: [name],
      flags: { ...options.flags, 'write-every': WRITE_PERIOD },
      patch: (pod, workload) => {
        options.patch?.(pod, workload);
        place?.(pod, index);
      },
    });
    return { scenario, way, elector };
  };
  const members = await Promise.all(
    scenarios.flatMap((scenario) =>
      scenario.ways.flatMap((way) =>
        Array.from({ length: scenario.handovers }, (_, i) => elect(scenario, way, i)),
      ),
    ),
  );
  const leads = ({ way, elector }: Member): boolean => {
    const pod = leaderOf(history, elector);
    return pod && (!isHooked(way) || hasStamps(history, pod));
  };
  await until('every pod to lead', () => members.every(leads), { every: 1000, timeout: 150_000 });
  return members;
}

/** A part for each scenario. The first to run causes the fault, once and for all of them. */
export function partsOfFault(
  scenarios: Scenario[],
  cause: (scenarios: Scenario[], settings: Settings) => Promise<Samples>,
): Part[] {
  let caused: Promise<Samples> | undefined;
  return scenarios.map((scenario) => ({
    name: scenario.name,
    async run(settings) {
      const sized = (each: Scenario): Scenario => (settings.quick ? { ...each, handovers: 1 } : each);
      const all = await (caused ??= cause(scenarios.map(sized), settings));
      const samples = all.filter(({ name }) => name === scenario.name).map(({ sample }) => sample);
      return summarise(sized(scenario), samples);
    },
  }));
}
