/**
 * Whether the controller had grounds for each release, sign-off and deletion. A leader that is cut off or works outside
 * the API makes no late write, however early its lock is freed, so the writes alone would not show a wrong one.
 */
import { isDuring, type Deletion, type Facts, type Run } from './facts.ts';
import { byRevision, handoversOf, type Handover } from './handovers.ts';

/** The kubelet and the API server cut their times to whole seconds. */
const CUT_MS = 1000;
/** That of every workload. */
const OWN_GRACE_MS = 30_000;

/** For each container that may act as leader, the runs that had started by the last renewal. */
function runsAtRenewal({ runs }: Facts, { pod, renewedAt }: Handover): Run[][] {
  const started = runs.filter((run) => run.pod === pod && run.startedAt <= renewedAt + CUT_MS);
  return [...Map.groupBy(started, ({ container }) => container).values()];
}

/** A run that began in the second of the renewal leaves it open whether that one or the one before it wrote. */
function endedBy(runs: Run[], { renewedAt, at }: Handover): boolean {
  const newest = Math.max(...runs.map(({ startedAt }) => startedAt));
  return runs.some(
    ({ startedAt, finishedAt = Infinity }) =>
      finishedAt <= at && (startedAt === newest || finishedAt + CUT_MS > renewedAt),
  );
}

function hasEnded(facts: Facts, handover: Handover): boolean {
  const containers = runsAtRenewal(facts, handover);
  return containers.length > 0 && containers.every((runs) => endedBy(runs, handover));
}

const wasSilent = ({ faults }: Facts, node: string | undefined, since: number, at: number): boolean =>
  faults.some(({ silences, from, to }) => silences && silences === node && from.at <= at && since <= to.at);

/** Expiry alone is not enough, since an app may drain without renewing. */
function mayExpire(facts: Facts, handover: Handover): boolean {
  const { pod, renewedAt, at } = handover;
  const runs = facts.runs.filter((run) => run.pod === pod && run.container === 'app');
  const own = runs.filter(({ startedAt }) => startedAt <= renewedAt + CUT_MS);
  const { node, uid = '' } = own.at(-1) ?? {};
  const deletedAt = facts.deletedAt[uid] ?? Infinity;
  const isDrained = deletedAt + OWN_GRACE_MS <= at;
  const hasRestarted = runs.some(
    (run) => run.uid === uid && run.startedAt > renewedAt && run.startedAt <= at,
  );
  // A pod that was deleted only after the expiry had stopped leading by then.
  const hasNoDrain = isDrained || deletedAt + CUT_MS >= handover.expiresAt;
  return (
    endedBy(own, handover) ||
    hasRestarted ||
    (isDrained && (facts.goneAt[uid] ?? Infinity) <= at) ||
    (hasNoDrain && wasSilent(facts, node, renewedAt, at))
  );
}

function hasGrounds(facts: Facts, handover: Handover): boolean {
  const { lock, pod, way, revision, expiresAt, at } = handover;
  // In the other modes a fence only catches old writes, since the app may act outside the API.
  const isFenced =
    facts.preStop.includes(lock) &&
    facts.fencings.some((each) => each.pod === pod && each.revision < revision);
  if (isFenced || hasEnded(facts, handover)) return true;
  return at >= expiresAt && (way === 'offer' || mayExpire(facts, handover));
}

/** While an API server restarts, a pod's last status may be missed. The lock's last renewal is never too new. */
export function groundlessReleases(facts: Facts): string[] {
  const outages = facts.faults.filter(({ removes }) => removes === 'apiserver');
  const mayBeMissed = ({ pod, at }: Handover): boolean =>
    facts.runs.some(
      (run) =>
        run.pod === pod &&
        outages.some((fault) => isDuring(fault, at) && isDuring(fault, facts.goneAt[run.uid])),
    );
  return handoversOf(facts)
    .filter(({ way, worked }) => worked && (way === 'controller' || way === 'offer' || way === 'lapse'))
    .filter((handover) => !hasGrounds(facts, handover) && !mayBeMissed(handover))
    .map(
      ({ lock, pod, way, revision, renewedAt, at }) =>
        `${lock} left ${pod} at revision ${revision} (${way}), ${at - renewedAt} ms after a renewal`,
    );
}

/** The locks that the pod held when it was deleted, in their last state. */
function heldAt(facts: Facts, { pod, revision }: Deletion): { renewedAt: number; durationMs: number }[] {
  const before = <T extends { lock: string; revision: number }>(list: T[]): Map<string, T> =>
    new Map(
      list
        .flatMap((each) => (each.revision < revision ? [each] : []))
        .sort(byRevision)
        .map((each) => [each.lock, each]),
    );
  const writes = before(facts.writes);
  const lost = before(handoversOf(facts));
  return [...before(facts.locks).values()].filter(({ lock }) => {
    const write = writes.get(lock);
    return write?.pod === pod && write.revision > (lost.get(lock)?.revision ?? 0);
  });
}

/** The leaders that lost their pod though the run had not asked for that. Only the product is left to have done it. */
export const replacements = (facts: Facts): Deletion[] =>
  facts.deletions.filter((deletion) => heldAt(facts, deletion).length > 0);

export function wrongDeletions(facts: Facts): string[] {
  return replacements(facts).flatMap((deletion) => {
    const { pod, node, forced, revision, at } = deletion;
    const locks = heldAt(facts, deletion);
    const renewedAt = Math.max(...locks.map((lock) => lock.renewedAt));
    const flaws = {
      [`${at - renewedAt} ms after a renewal`]: locks.some((lock) => at < lock.renewedAt + lock.durationMs),
      'though its node was in touch': !wasSilent(facts, node, renewedAt, at),
      'by force': forced,
    };
    return Object.entries(flaws).flatMap(([flaw, found]) =>
      found ? [`${pod} was deleted at revision ${revision}, ${flaw}`] : [],
    );
  });
}
