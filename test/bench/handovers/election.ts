/** One Deployment, whose leader is ended several times over. */
import { Handover } from '../../lab/handover.ts';
import {
  callPod,
  deletePod,
  sleep,
  type Elector,
  type ElectorOptions,
  type History,
} from '../../lab/index.ts';
import { openBenchScene } from '../part.ts';
import type { Scenario } from './scenarios.ts';
import type { Sample } from './summary.ts';
import { Turns } from './turns.ts';
import { WAYS, type Way } from './ways.ts';

/** client-go's standby sleeps for 1 to 2.2 retry periods. */
const JITTER = 2.2;
/** How long each action has the machine. A handover's covers the hook and the replacement's start. */
const QUIET_MS = { deploy: 1200, handover: 2200, remove: 400 };
const SLACK_SECONDS = 60;

const turns = new Turns();

/** About how long one handover keeps its election busy. It only guides the schedule. */
export function roughSeconds({ timings: [lease, , retry], drain, ending }: Scenario, way: Way): number {
  const expiry = way === 'none' || (way === 'on-cancel' && ending === 'crash') ? lease : 0;
  return 5 + drain + expiry + 2.5 * retry;
}

function optionsOf({ ending, timings, drain }: Scenario, way: Way): ElectorOptions {
  const { options } = WAYS[way];
  const rollsOut = typeof ending === 'object';
  return {
    ...options,
    timings,
    drain,
    replicas: rollsOut ? 1 : 2,
    // Long leases need many elections at once, whose writes would otherwise take most of a core.
    flags: { ...options.flags, 'write-every': timings[0] > 60 ? '1s' : '200ms' },
    patch: (pod, workload) => {
      options.patch?.(pod, workload);
      if (rollsOut) workload.spec.strategy = { rollingUpdate: ending };
    },
  };
}

async function end({ ending }: Scenario, elector: Elector, { leader }: Handover): Promise<void> {
  if (ending === 'delete') await deletePod(leader);
  else if (ending === 'crash') await callPod(leader, '/exit?code=1');
  else await elector.restart();
}

function sampleOf({ ending }: Scenario, way: Way, handover: Handover): Sample {
  // In a rollout the old leader works on until the Deployment gets round to deleting it.
  const start = typeof ending === 'object' ? handover.deletion()?.at : handover.startedAt;
  const since = (change?: { at: number }): number => ((change?.at ?? NaN) - (start ?? NaN)) / 1000;
  const release = handover.release();
  return {
    way,
    newLeader: since(handover.succession()),
    release: release && since(release),
    byHook: release?.by === 'lease-handoff-shim',
    twoWriters: handover.overlaps() > 0,
  };
}

async function handOver(
  scenario: Scenario,
  elector: Elector,
  history: History,
  urgency: number,
): Promise<Handover> {
  const [lease, , retry] = scenario.timings;
  const { leader } = await elector.settled();
  // Without this, each end would come at the same point of the standby's sleep and of the leader's renewals.
  await sleep(Math.random() * JITTER * retry * 1000);
  await turns.take(QUIET_MS.handover, urgency);
  const handover = new Handover(history, leader);
  await end(scenario, elector, handover);
  const longest = scenario.drain + lease + 2 * JITTER * retry + SLACK_SECONDS;
  await handover.finished({ timeout: longest * 1000, every: 500 });
  return handover;
}

export async function* runElection(scenario: Scenario, way: Way, handovers: number): AsyncGenerator<Sample> {
  // The election with the most still to do goes first, so that all end at about the same time.
  const urgency = (left: number): number => left * roughSeconds(scenario, way);
  // Just behind its equals that are ready to hand over, so that fewer elections exist at once.
  await turns.take(QUIET_MS.deploy, urgency(handovers) - 1);
  await using scene = await openBenchScene(`${scenario.name}-${way}`);
  const elector = await scene.deploy(optionsOf(scenario, way));
  for (let left = handovers; left > 0; left--) {
    yield sampleOf(scenario, way, await handOver(scenario, elector, scene.history, urgency(left)));
  }
  await turns.take(QUIET_MS.remove, Infinity);
}
