/** One Deployment, whose leader is ended several times over. */
import { Handover } from '../../../lab/handover.ts';
import {
  busyboxImage,
  callPod,
  deletePod,
  evictPod,
  product,
  sleep,
  until,
  type Elector,
  type ElectorOptions,
  type History,
  type Json,
} from '../../../lab/index.ts';
import { createWatchedLease } from '../stamps.ts';
import { openBenchScene } from '../part.ts';
import { sampleOf, type Sample } from './sample.ts';
import { isPlanned, type Scenario } from './scenarios.ts';
import { Turns } from './turns.ts';
import { isHooked, isOurs, WAYS, type Way } from './ways.ts';

/** client-go's standby sleeps for 1 to 2.2 retry periods. */
const JITTER = 2.2;
/** How long each action has the machine. A handover's covers the hook and the replacement's start. */
const QUIET_MS = { deploy: 1000, hooked: 2200, unhooked: 1200, remove: 300 };
/** The controller labels a Lease after one renewal, and it is stamped at the next. Beyond this period that takes too long. */
const LONGEST_RETRY_TO_SIT_OUT = 2;
const SLACK_SECONDS = 60;

export const turns = new Turns();

/** About how long one handover keeps its election busy. It only guides the schedule. */
export function roughSeconds(
  { timings: [lease, , retry], drain, ending, startUp = 0 }: Scenario,
  way: Way,
): number {
  const expiry = way === 'none' || (way === 'on-cancel' && ending === 'crash') ? lease : 0;
  return 5 + startUp + drain + expiry + (typeof ending === 'object' ? 2 : 2.5) * retry;
}

/** An init container that only takes its time. The product's image is the one on the lab that has a program for that. */
async function slowStart(seconds: number): Promise<Json> {
  const [{ spec }] = await product.pods();
  const command = ['node', '--eval', `setTimeout(() => {}, ${seconds * 1000})`];
  return { name: 'slow-start', image: spec.containers[0].image, imagePullPolicy: 'Never', command };
}

/** The gap is defined for 100 ms. Long leases need many elections at once, whose writes would otherwise take most of a core. */
function writePeriod({ measure, timings: [lease] }: Scenario): string {
  if (measure !== 'newLeader') return '100ms';
  return lease > 60 ? '1s' : '200ms';
}

export async function optionsOf(scenario: Scenario, way: Way): Promise<ElectorOptions> {
  const { ending, replicas, startUp, proxy, timings, drain } = scenario;
  const { options } = WAYS[way];
  const delay = startUp && (await slowStart(startUp));
  const sidecar = proxy && { name: 'kube-rbac-proxy', image: await busyboxImage(), imagePullPolicy: 'Never' };
  return {
    ...options,
    timings,
    drain,
    replicas,
    flags: { ...options.flags, 'write-every': writePeriod(scenario) },
    patch: (pod, workload) => {
      options.patch?.(pod, workload);
      if (delay) pod.spec.initContainers = [delay];
      if (sidecar) pod.spec.containers.push(sidecar);
      if (typeof ending === 'object') workload.spec.strategy = { rollingUpdate: ending };
    },
  };
}

export async function prepareLease(
  { timings }: Scenario,
  way: Way,
  namespace: string,
  name: string,
): Promise<void> {
  if (isOurs(way) && timings[2] > LONGEST_RETRY_TO_SIT_OUT) await createWatchedLease(namespace, name);
}

async function end({ ending }: Scenario, elector: Elector, { leader }: Handover): Promise<void> {
  if (ending === 'delete') await deletePod(leader);
  else if (ending === 'evict') await evictPod(leader);
  else if (ending === 'crash') await callPod(leader, '/exit?code=1');
  else await elector.restart();
}

async function handOver(
  scenario: Scenario,
  way: Way,
  elector: Elector,
  history: History,
  urgency: number,
): Promise<Handover> {
  const [lease, , retry] = scenario.timings;
  const { leader } = await elector.settled();
  // Without this, each end would come at the same point of the leader's renewals, and of a standby's sleep.
  await sleep(Math.random() * (scenario.replicas > 1 ? JITTER : 1) * retry * 1000);
  await turns.take({ quietMs: isHooked(way) ? QUIET_MS.hooked : QUIET_MS.unhooked, urgency });
  const handover = new Handover(history, leader);
  await end(scenario, elector, handover);
  const longest = (scenario.startUp ?? 0) + scenario.drain + lease + 2 * JITTER * retry + SLACK_SECONDS;
  const wait = { timeout: longest * 1000, every: 500 };
  await handover.finished(wait);
  if (scenario.measure !== 'newLeader' && isPlanned(scenario))
    await until('the old pod to be gone', () => handover.removal(), wait);
  return handover;
}

export async function* runElection(scenario: Scenario, way: Way, handovers: number): AsyncGenerator<Sample> {
  // The election with the most still to do goes first, so that all end at about the same time.
  const urgency = (left: number): number => left * roughSeconds(scenario, way);
  // Just behind its equals that are ready to hand over, so that fewer elections exist at once.
  await turns.take({ quietMs: QUIET_MS.deploy, urgency: urgency(handovers) - 1, addsLoad: true });
  await using scene = await openBenchScene(`${scenario.name}-${way}`);
  await prepareLease(scenario, way, scene.namespace, 'lock');
  const elector = await scene.deploy(await optionsOf(scenario, way));
  for (let left = handovers; left > 0; left--) {
    const handover = await handOver(scenario, way, elector, scene.history, urgency(left));
    yield sampleOf(scenario, way, handover, scene.history);
  }
  await turns.take({ quietMs: QUIET_MS.remove, urgency: Infinity });
}
