/** Ends one election's leaders, one after the other. */
import { sleep } from '../../lab/index.ts';
import type { Election } from './election.ts';
import { ENDINGS, type EndingKind, type EndingName, type Target } from './endings.ts';
import type { Random } from './random.ts';
import type { Shims } from './shims.ts';

export interface Churn {
  endings: EndingName[];
  /** The least and the most that a leader is left in peace, in milliseconds. */
  rest: [number, number];
  random: Random;
  shims: Shims;
  signal: AbortSignal;
}

const POLL_MS = 200;

/** Gives false if the signal came first. */
export const pause = (ms: number, signal: AbortSignal): Promise<boolean> =>
  sleep(ms, true, { signal }).catch(() => false);

async function end(name: EndingName, target: Target): Promise<void> {
  const { election, leader } = target;
  const kind: EndingKind = ENDINGS[name];
  const hit = kind.all ? election.pods() : [leader];
  if (!kind.keepsPod) for (const { metadata } of hit) election.recorder.dismissed.add(metadata.uid);
  const pods = hit.map((pod) => pod.metadata.name);
  const ending = { kind: name as string, pods, at: Date.now() };
  const { endings } = election.recorder.facts;
  endings.push(ending);
  try {
    const outcome = await kind.run(target);
    if (typeof outcome === 'string' && outcome in ENDINGS) ending.kind = outcome;
  } catch {
    // A fault got in the way. If the leader went all the same, the ending counts.
    if (election.leader()?.metadata.uid === leader.metadata.uid) endings.splice(endings.indexOf(ending), 1);
    return;
  }
  await target.replaced().catch(() => {});
}

export async function churn(
  election: Election,
  { endings, rest, random, shims, signal }: Churn,
): Promise<void> {
  const deck = random.deal(endings.flatMap((name) => Array<EndingName>(ENDINGS[name].weight).fill(name)));
  // The plainest ending comes first, so that a run soon has a release of each kind to show.
  let next: EndingName = 'delete';
  while (await pause(POLL_MS, signal)) {
    if (!election.isSettled() || !(await pause(random.between(...rest), signal)) || !election.isSettled())
      continue;
    const term = election.term();
    const target = { leader: election.leader(), replaced: () => election.replaced(term), election, shims };
    while ((ENDINGS[next] as EndingKind).applies?.(target) === false) next = deck.next().value;
    await end(next, target);
    next = deck.next().value;
  }
}
