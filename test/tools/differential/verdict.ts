/** Whether a set-up went worse with our label than without. Times are in milliseconds, on the lab's one clock. */
import { twoWriters, type Write } from '../../lab/writes.ts';
import { deletes, hookSeconds, losesNode, RETRY_PERIOD, rollsOut, type SetUp, waitOf } from './set-up.ts';

/** One run of one container. */
export interface Run {
  pod: string;
  /** The elector's is `app`. */
  container: string;
  native: boolean;
  /** Its spells of leadership. */
  terms: string[];
  /** When its pod was created, or its previous run ended. */
  dueAt: number;
  startedAt: number;
  /** When its pod's deletion was asked for. */
  deletedAt?: number;
  /** For a frozen process, which logs nothing: when the kubelet began to stop it. */
  sigtermAt?: number;
  /** Its last sign of life, also if it still runs. */
  lastAt: number;
  /** It ended by itself. */
  exited: boolean;
  /** Its `sigtermAt` and `lastAt` are the kubelet's, cut to whole seconds. */
  frozen: boolean;
}

/** What was seen of one side. */
export interface Outcome {
  /** Whether all replicas came to run, both before the ending and after it. */
  started: boolean;
  /** Whether the old leader ended, and a pod that stays took over. */
  settled: boolean;
  /** Whether the old leader had our hook. It has none if injection declined, stepped down or was too slow. */
  hooked: boolean;
  /** Whether the product freed its lock. */
  freed: boolean;
  /** When the ending began, and when the record stops. */
  from: number;
  to: number;
  writes: Write[];
  runs: Run[];
}

export interface Failure {
  rule:
    | 'no pod'
    | 'no handover'
    | 'late write'
    | 'too early'
    | 'pod deleted'
    | 'overlap'
    | 'gap'
    | 'SIGKILL'
    | 'broken control';
  detail: string;
}

/** client-go waits up to 2.2 retry periods between two tries. */
const POLL = 2200 * RETRY_PERIOD;
const GAP_TOLERANCE = 5000 + POLL;
const KILL_TOLERANCE = 2000;
/** Two times that are cut to whole seconds, on each of two sides. */
const ROUNDING = 2000;
const START_LIMIT = 30_000;

export const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;
const longest = (spans: number[]): number => Math.max(0, ...spans);
const runOf = ({ runs }: Outcome, write: Write): Run | undefined =>
  runs.find(({ terms }) => terms.includes(write.term));

/** Each time without an accepted write since the ending began, and the write that ended it. */
function silences({ writes, from, to }: Outcome): { start: number; end: number; next?: Write }[] {
  const ordered = writes.toSorted((a, b) => a.revision - b.revision);
  return ordered
    .map(({ at }, index) => ({ start: at, end: ordered[index + 1]?.at ?? to, next: ordered[index + 1] }))
    .filter(({ end }) => end > from);
}

export const gapOf = (side: Outcome): number => longest(silences(side).map(({ start, end }) => end - start));

/**
 * The gap without the time, up to 30 s, in which no candidate ran because the node was starting one. Many pods start
 * at once here, in an order that is chance. That time includes the old pods' removal under Recreate, and refusals.
 */
function gapWithoutStartUp(setUp: SetUp, side: Outcome): number {
  return longest(
    silences(side).map(({ start, end, next }) => {
      const run = next && runOf(side, next);
      if (!run) return end - start;
      let { dueAt } = run;
      if (setUp.limited) dueAt = start;
      else if (setUp.strategy === 'recreate' && rollsOut(setUp))
        dueAt = Math.min(
          dueAt,
          longest(side.runs.map(({ lastAt }) => lastAt).filter((at) => at <= run.dueAt)),
        );
      const candidates = side.runs.filter(
        (other) =>
          other.container === 'app' &&
          !other.exited &&
          Math.min(other.deletedAt ?? Infinity, other.sigtermAt ?? Infinity) > end,
      );
      const firstUp = Math.min(end, run.startedAt, ...candidates.map(({ startedAt }) => startedAt));
      const startUp = longest([firstUp - Math.max(dueAt, start)]);
      return end - start - Math.min(startUp, START_LIMIT);
    }),
  );
}

/**
 * The longest time from SIGTERM to the end, over all runs of the container. A native sidecar gets its SIGTERM when
 * the app has ended, and its SIGKILL at a fixed time. So if it is killed, it counts from the app's SIGTERM.
 */
export function lifeOf({ runs }: Outcome, container: string): number {
  return longest(
    runs.flatMap((run) => {
      if (run.container !== container || run.sigtermAt === undefined) return [];
      const app = runs.findLast((other) => other.pod === run.pod && other.container === 'app');
      return run.lastAt - (run.native && !run.exited ? (app?.sigtermAt ?? run.sigtermAt) : run.sigtermAt);
    }),
  );
}

export const containersOf = ({ runs }: Outcome): string[] => [...new Set(runs.map((run) => run.container))];
export const lateWrites = ({ writes }: Outcome): Write[] => twoWriters(writes).map(({ late }) => late);

/**
 * An app that stops renewing and outlives its lease overlaps without us too, though a race decides whether one run
 * shows it. So its write is excused if it comes after the lease ran out, and while the control still lived.
 */
function isExcused(setUp: SetUp, write: Write, ours: Outcome, life: number): boolean {
  const sigtermAt = runOf(ours, write)?.sigtermAt;
  if (setUp.stops !== 'stops-renewing' || sigtermAt === undefined) return false;
  const age = write.at - sigtermAt;
  // The last renewal came up to a retry period, and a request's time, before SIGTERM.
  const expiry = (setUp.lease - 2 * RETRY_PERIOD) * 1000;
  return age >= expiry && age <= life + KILL_TOLERANCE;
}

/**
 * A node that is back resends the request that its leader had made last. Where a standby or a replacement was there
 * without us too, chance decides on either side whether that one write comes late. So it does where the pod's own
 * restarted container takes a lock that we left to expire.
 */
function withoutResent(setUp: SetUp, ours: Outcome): Write[] {
  const late = lateWrites(ours);
  const isResumed = !ours.freed && new Set(ours.writes.map(({ pod }) => pod)).size === 1;
  const hasCandidate = setUp.replicas > 1 || deletes(setUp) || isResumed;
  return losesNode(setUp.action) && hasCandidate && late.length === 1 ? [] : late;
}

/** If the old leader lost its pod though the ending leaves it: for how long it had written nothing by then. */
export function replacedAfter(setUp: SetUp, { runs, writes, from }: Outcome): number | undefined {
  const pod = writes.findLast(({ at }) => at <= from)?.pod;
  const deletedAt = runs.find((run) => run.pod === pod)?.deletedAt;
  if (deletes(setUp) || deletedAt === undefined) return undefined;
  return (
    deletedAt - longest(writes.filter((each) => each.pod === pod && each.at <= deletedAt).map(({ at }) => at))
  );
}

/**
 * A leader that is cut off makes no late write, however early it loses its lock or its pod. It writes as often as it
 * renews, so its silence shows whether the lock had expired.
 */
function hastyActs(setUp: SetUp, ours: Outcome, lateness: number): Failure[] {
  const expiry = (setUp.lease - 2 * RETRY_PERIOD) * 1000 - lateness;
  const isLost = losesNode(setUp.action);
  const [gap, replaced] = [gapOf(ours), replacedAfter(setUp, ours)];
  const failures: Failure[] = [];
  if (isLost && setUp.ending === 'disaster' && gap < expiry)
    failures.push({ rule: 'too early', detail: `a successor wrote after ${seconds(gap)} of silence` });
  if (replaced !== undefined && (!isLost || replaced < expiry))
    failures.push({ rule: 'pod deleted', detail: `the leader's, after ${seconds(replaced)} of silence` });
  return failures;
}

/** How long a pod that was being deleted wrote under the old lock, while the next version wrote under the new. */
export function overlapOf(side: Outcome): number {
  const [first, ...rest] = side.writes.toSorted((a, b) => a.revision - b.revision);
  const renamed = rest.find(({ lock }) => lock !== first?.lock);
  if (!renamed) return 0;
  return longest(
    rest
      .filter(({ lock, revision }) => lock !== renamed.lock && revision > renamed.revision)
      .map((write) => write.at - Math.max(renamed.at, runOf(side, write)?.deletedAt ?? Infinity)),
  );
}

/** How much later than its grace period the node killed this control's app. On a machine that keeps up, it is near 0. */
export function latenessOf(setUp: SetUp, control: Outcome): number {
  if (setUp.ending === 'frozen') return 0;
  // The kubelet gives every container 2 s.
  return longest([lifeOf(control, 'app') - Math.max(2, setUp.grace - hookSeconds(setUp)) * 1000]);
}

/** What an ending may add to our gap, beyond the tolerance. */
function furtherGap(setUp: SetUp): number {
  const { action, ending, stops, replicas, lease, grace } = setUp;
  // On either side a standby waits a whole lease again, unless it happened to read the last version before the outage.
  if (action === 'api-outage' && replicas > 1) return lease * 1000;
  // On either side the app's own release succeeds only while the API server happens to have its token cached.
  if (ending === 'forced-delete' && stops === 'releases') return lease * 1000;
  // A leader that was told to stop may be draining. With no report of its exit, its grace period is waited out.
  return losesNode(action) && deletes(setUp) && waitOf(setUp) > 0 ? grace * 1000 : 0;
}

/**
 * On a lost node the control may be no measure, and the grace period stands in. Its pod may never be deleted, or its app
 * may have ended before the cut, which keeps ours from releasing its lock.
 */
function usualLife(setUp: SetUp, control: Outcome, container: string): number {
  const isNoMeasure = losesNode(setUp.action) && (container === 'app' || !deletes(setUp));
  return Math.max(lifeOf(control, container), isNoMeasure ? setUp.grace * 1000 : 0);
}

/** `lateness` is the worst among the controls that ran at the same time. Every limit on a time grows by it. */
export function judge(setUp: SetUp, ours: Outcome, control: Outcome, lateness = 0): Failure[] {
  if (!control.started || !control.settled)
    return [{ rule: 'broken control', detail: 'it did not hand over, so there is nothing to compare with' }];
  const failures: Failure[] = [];
  const limit = (rule: Failure['rule'], what: string, value: number, most: number): void => {
    if (value > most + lateness)
      failures.push({ rule, detail: `${what} ${seconds(value)}, over ${seconds(most + lateness)}` });
  };

  if (!ours.started) failures.push({ rule: 'no pod', detail: 'not all replicas came to run' });
  else if (!ours.settled) failures.push({ rule: 'no handover', detail: 'it did not come to rest' });

  const life = lifeOf(control, 'app');
  const late = withoutResent(setUp, ours).filter((write) => !isExcused(setUp, write, ours, life + lateness));
  if (late[0]) {
    const detail = `${late.length}, the first by ${late[0].pod} at revision ${late[0].revision}`;
    failures.push({ rule: 'late write', detail });
  }

  failures.push(...hastyActs(setUp, ours, lateness));

  // Two locks exclude nobody. In any rollout the old version may work for its hook and its life after SIGTERM.
  const usualOverlap = hookSeconds(setUp) * 1000 + life;
  limit('overlap', 'both versions worked for', overlapOf(ours), usualOverlap + GAP_TOLERANCE);
  limit(
    'gap',
    'apart from start-up, nobody wrote for',
    gapWithoutStartUp(setUp, ours),
    gapOf(control) + GAP_TOLERANCE + furtherGap(setUp),
  );

  for (const container of containersOf(ours)) {
    const rounding = ours.runs.some((run) => run.container === container && run.frozen) ? ROUNDING : 0;
    const most = usualLife(setUp, control, container) + KILL_TOLERANCE + rounding;
    limit('SIGKILL', `${container} outlived SIGTERM by`, lifeOf(ours, container), most);
  }
  return failures;
}
