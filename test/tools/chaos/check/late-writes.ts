/** The first promise: no leader writes once its lock has been freed or signed off, or once a successor has written. */
import { FORCED, isDuring, type Facts, type Fault, type Finding, type Run, type Write } from './facts.ts';
import { byRevision, handoversOf, type Handover, type Way } from './handovers.ts';

const BY_THE_PRODUCT: Way[] = ['shim', 'offer', 'controller', 'lapse'];

/** By this long after a lock has left a fenced pod, the backup has a copy of its entry. */
const COPIED_MS = 2000;

/** Whether the fault is why the fence let this write through. */
function defeats(
  { removes, from, to }: Fault,
  write: Write,
  fencedAt: number,
  lostAt: number,
  isFirst: boolean,
): boolean {
  if (write.revision <= from.revision) return false;
  // Without the policy there is still the backup, whose copy follows the release by less than two writes.
  if (removes === 'policy') return isFirst && write.revision <= to.revision;
  // A new Fence is restored from the backup, so only an entry that had no copy yet can be lost.
  return removes === 'fence' && fencedAt <= to.revision && from.at <= lostAt + COPIED_MS;
}

/**
 * A node that was cut off resends a request of its leader. That is no doing of the product's only if the successor had
 * been standing by since the last renewal, and so would have taken the expired lock itself. A fence must stop it.
 */
function isResent(facts: Facts, late: Write[], handover: Handover, successor: Write | undefined): boolean {
  const { pod, renewedAt, revision, at } = handover;
  const runAtRenewal = (name: string | undefined): Run | undefined =>
    facts.runs.findLast((run) => run.pod === name && run.container === 'app' && run.startedAt <= renewedAt);
  const [own, standby] = [runAtRenewal(pod), runAtRenewal(successor?.pod)];
  return (
    late.length === 1 &&
    standby !== undefined &&
    standby.node !== own?.node &&
    facts.faults.some((fault) => fault.silences && fault.silences === own?.node && isDuring(fault, at)) &&
    !facts.fencings.some((fencing) => fencing.pod === pod && fencing.revision < revision)
  );
}

function verdictOn(
  facts: Facts,
  late: Write[],
  handover: Handover | undefined,
  successor: Write | undefined,
): Finding['verdict'] {
  if (handover?.way === 'expiry') return 'expiry';
  if (handover?.way === 'lapse') return isResent(facts, late, handover, successor) ? 'expiry' : 'violation';
  // Offers aside, the controller frees only the locks of the dead, so no fault excuses a write after that.
  if (!handover || (handover.way === 'controller' && !handover.offered)) return 'violation';
  const fencing = facts.fencings.findLast(
    ({ pod, revision }) => pod === handover.pod && revision < handover.revision,
  );
  const isExcused = (write: Write, index: number): boolean =>
    fencing !== undefined &&
    facts.faults.some((fault) => defeats(fault, write, fencing.revision, handover.at, index === 0));
  return late.every(isExcused) ? 'by-design' : 'violation';
}

/** After a forced delete, a StatefulSet's next pod finds its own name in the lock while the old process still runs. */
function isNamesake(facts: Facts, first: Write, successor: Write): boolean {
  const timeOf = (write: Write): number =>
    Math.max(
      ...facts.locks.filter((s) => s.lock === write.lock && s.revision < write.revision).map((s) => s.at),
    );
  const [from, to] = [timeOf(first), timeOf(successor)];
  return (
    successor.pod === first.pod &&
    facts.endings.some(
      ({ kind, pods, at }) => kind === FORCED && pods.includes(first.pod) && from <= at && at <= to,
    )
  );
}

/** A container that restarted on a cut-off node finds its own name in the lock, and its last run's request is resent. */
function hasResumed({ faults, runs }: Facts, late: Write[], successor: Write): boolean {
  const { pod, revision } = successor;
  const cuts = faults.filter(({ from, to }) => from.revision < revision && revision <= to.revision);
  return (
    late.length === 1 &&
    late[0]?.pod === pod &&
    runs.some((run) => run.pod === pod && cuts.some(({ silences }) => silences && silences === run.node))
  );
}

function judgeTerm(
  facts: Facts,
  term: Write[],
  successor: Write | undefined,
  handovers: Handover[],
): Finding[] {
  const { lock, pod, revision: began } = term[0]!;
  const handover = handovers.find((each) => each.lock === lock && each.pod === pod && each.revision > began);
  const freed = handover && BY_THE_PRODUCT.includes(handover.way) ? handover.revision : Infinity;
  const late = term.filter(({ revision }) => revision > Math.min(freed, successor?.revision ?? Infinity));
  if (late.length === 0) return [];

  const detail = [
    `${pod} wrote under ${lock} at revisions ${late.map(({ revision }) => revision).join(', ')}`,
    handover
      ? `it lost the lock at ${handover.revision} (${handover.way})`
      : 'it was never seen to lose the lock',
    ...(successor ? [`${successor.pod} first wrote at ${successor.revision}`] : []),
  ].join('; ');
  const stillHeld = late.every(({ revision }) => revision < (handover?.revision ?? Infinity));
  const namesake =
    stillHeld &&
    successor !== undefined &&
    (isNamesake(facts, term[0]!, successor) || hasResumed(facts, late, successor));
  return [
    {
      verdict: namesake ? 'namesake' : verdictOn(facts, late, handover, successor),
      kind: 'late-write',
      detail,
    },
  ];
}

/** One finding for each term with late writes. */
export function lateWrites(facts: Facts): Finding[] {
  const handovers = handoversOf(facts);
  const writes = facts.writes.toSorted(byRevision);
  return [...Map.groupBy(writes, ({ lock }) => lock).values()].flatMap((ofLock) => {
    const terms = [...Map.groupBy(ofLock, ({ term }) => term).values()];
    return terms.flatMap((term, index) => judgeTerm(facts, term, terms[index + 1]?.[0], handovers));
  });
}
