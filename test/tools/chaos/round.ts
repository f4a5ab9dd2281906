/** One round of chaos: endings, faults and attempts to create a pod, all at once. */
import { loadavg } from 'node:os';
import { api, until } from '../../lab/index.ts';
import { Arena } from './arena.ts';
import type { Facts } from './check/facts.ts';
import { handoversOf, type Way } from './check/handovers.ts';
import { pause } from './churn.ts';
import type { EndingName } from './endings.ts';
import { applies, inflict, needsContact, type FaultName } from './faults.ts';
import { Random } from './random.ts';
import type { Recorder } from './recorder.ts';
import { workloads } from './workloads.ts';

export interface Round {
  seed: string;
  elections: number;
  /** It ends after this many handovers, or this many seconds of faults. */
  handovers: number;
  seconds: number;
  endings: EndingName[];
  faults: FaultName[];
  /** The least and the most milliseconds before each fault, and that it lasts. */
  calm: [number, number];
  faultLasts: [number, number];
}

/** The product's 60 s, and time to connect. Setting up the first of those faults takes some more. */
const CONTACT_MS = 62_000;

/**
 * Each fault with the calm before it. Those that need contact would hardly ever find it among the others, so they
 * come together: first of all, and again after each pass through the rest.
 */
function* schedule({ faults, calm }: Round, random: Random): Generator<[FaultName, number]> {
  const possible = faults.filter(applies);
  const [late, rest] = [possible.filter(needsContact), possible.filter((name) => !needsContact(name))];
  for (;;) {
    const series = random.deal(late).take(late.length).toArray();
    for (const [index, name] of series.entries()) yield [name, index === 0 ? CONTACT_MS : 0];
    for (const name of random.deal(rest).take(rest.length)) yield [name, random.between(...calm)];
  }
}

async function inflictFaults(
  recorder: Recorder,
  round: Round,
  random: Random,
  signal: AbortSignal,
): Promise<void> {
  const { facts } = recorder;
  const targets = random.stream('targets');
  for (const [kind, calmMs] of schedule(round, random)) {
    if (!(await pause(calmMs, signal))) return;
    const fault = await inflict(kind, random.between(...round.faultLasts), recorder, targets);
    facts.faults.push(fault);
    const seconds = ((fault.to.at - fault.from.at) / 1000).toFixed(0);
    console.log(
      `${kind}, ${seconds} s; ${handoversOf(facts).length} handovers; load ${loadavg()[0]?.toFixed(1)}`,
    );
  }
}

/** A ReplicaSet would hide a refusal by trying again. */
async function tryAdmission({ namespace, recorder }: Arena, signal: AbortSignal): Promise<void> {
  const metadata = { generateName: 'probe-', namespace, labels: { 'lease-handoff.io/election': 'pre-stop' } };
  const pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata,
    spec: { containers: [{ name: 'app', image: 'none' }] },
  };
  while (await pause(1000, signal)) {
    await api.create(pod, '?dryRun=All').catch(({ message }: Error) => {
      recorder.facts.refusals.push({ message, at: Date.now() });
    });
  }
}

/** Faults could prevent every release of a short round, which would then prove nothing. The checker reports a timeout. */
async function warmUp(facts: Facts): Promise<void> {
  const seen = (way: Way): boolean => handoversOf(facts).some((handover) => handover.way === way);
  const wait = { timeout: 180_000, every: 500 };
  await until(
    'a handover of each kind',
    () => seen('shim') && seen('offer') && seen('controller'),
    wait,
  ).catch(() => {});
}

export async function play(round: Round): Promise<Facts> {
  await using arena = new Arena(workloads(round.elections));
  await arena.open();
  const { facts } = arena.recorder;
  const random = new Random(round.seed);
  const enough = new AbortController();
  const { signal } = enough;

  const watchLimits = async (): Promise<void> => {
    const deadline = Date.now() + round.seconds * 1000;
    while (await pause(2000, signal)) {
      if (Date.now() >= deadline || handoversOf(facts).length >= round.handovers) enough.abort();
    }
  };
  await Promise.all([
    arena.churn({ endings: round.endings, rest: [200, 1200], random, signal }),
    tryAdmission(arena, signal),
    warmUp(facts).then(() =>
      Promise.all([inflictFaults(arena.recorder, round, random.stream('faults'), signal), watchLimits()]),
    ),
  ]).finally(() => enough.abort());
  await arena.settle();
  return facts;
}
