/**
 * The machine looks at the cache first, which costs nothing but may lag. This says what must be read from the API
 * server before a step is carried out. The machine then decides anew.
 */
import { lockKey } from '../../model/locks/lock.ts';
import type { LeaderSpec } from '../../model/records.ts';
import { type Action, ofType, report } from './actions.ts';
import type { Facts } from './facts.ts';
import { locksInDispute } from './leader.ts';
import type { Report } from './report.ts';

/** With any checks, the pod is read, after the locks. Each list has the keys of locks. */
export interface Checks {
  /** Read again, with the pod's right to write them. */
  reread: string[];
  /** The right is asked anew, and rivals are looked for among all pods. Every fence, offer and release needs that. */
  certain: string[];
  /** Whether the pod's account may impersonate is asked anew. */
  impersonation?: boolean;
}

/** `confirmed` has the `reportId` of each report that has been checked. Undefined if the cache is enough. */
export function checksFor(
  actions: Action[],
  facts: Facts,
  confirmed: ReadonlySet<string>,
): Checks | undefined {
  const unchecked = facts.bids.filter(({ isChecked }) => !isChecked).map(({ id }) => forBid(id, facts));
  const unconfirmed = actions.filter(
    (action) => action.type !== 'report' || !confirmed.has(reportId(action)),
  );
  return joined([...unchecked, ...unconfirmed.map((action) => forAction(action, facts))]);
}

/**
 * What is left of a step whose checks have failed, as when a right has been taken away. These
 * writes free nothing, and an offer must still end, or be kept shut under a drain.
 */
export function withoutChecks(actions: Action[]): Action[] {
  const failures = ofType(actions, 'fence').flatMap(({ mark, claims: [claim] }) =>
    mark && claim ? [report('not-fenced', claim, { reason: 'fence-failed' })] : [],
  );
  return [...ofType(actions, 'withdraw', 'prolong'), ...failures];
}

export function reportId({ outcome, claim, finding }: Report): string {
  return [outcome, lockKey(claim.locks[0]), claim.holder, claim.acquiredAt, finding.reason].join(' ');
}

export function joined(list: (Checks | undefined)[]): Checks | undefined {
  const all = list.filter((checks) => checks !== undefined);
  const keys = (field: 'reread' | 'certain'): string[] => [
    ...new Set(all.flatMap((checks) => checks[field])),
  ];
  const impersonation = all.some((checks) => checks.impersonation);
  return all.length > 0 ? { reread: keys('reread'), certain: keys('certain'), impersonation } : undefined;
}

export function covers(made: Checks | undefined, wanted: Checks | undefined): boolean {
  const size = (checks: Checks | undefined): number =>
    checks ? checks.reread.length + checks.certain.length + Number(!!checks.impersonation) : -1;
  return size(joined([made, wanted])) === size(made);
}

/** A write of a lock names the version that was judged, so a lock that is only written need not be read again. */
function forAction(action: Action, facts: Facts): Checks | undefined {
  switch (action.type) {
    case 'fence':
    case 'decline':
      // A mark can arrive before the watch shows the deletion, and a decline then turns into a fence.
      return { reread: facts.silence ? everyLock(facts) : [], certain: everyLock(facts) };
    case 'replace':
      return { reread: everyLock(facts), certain: everyLock(facts) };
    case 'offer':
      return { reread: [], certain: [lockKey(action.lock)] };
    case 'release':
      // A lock may have a second half that the cache has not seen yet.
      return { reread: [lockKey(action.lock)], certain: [lockKey(action.lock)] };
    case 'withdraw':
      return { reread: [lockKey(action.lock)], certain: [] };
    case 'report':
      return forReport(action);
    case 'answer':
      return action.mayBeStale ? forBid(action.bid, facts) : undefined;
    case 'record':
      return forRecord(action.spec, facts);
    // There is no default, so that a new action cannot go unchecked by oversight.
    case 'stop':
    case 'prove':
    case 'list-heartbeats':
    case 'prolong':
    case 'look-again':
      return undefined;
  }
}

function forReport({ outcome, claim }: Report): Checks {
  const keys = [lockKey(claim.locks[0])];
  const isAboutExit = outcome === 'not-released' || outcome === 'would-release';
  return isAboutExit ? { reread: keys, certain: keys } : { reread: [], certain: [] };
}

function forBid(id: number, facts: Facts): Checks {
  const reread = facts.bids.filter((bid) => bid.id === id).map(({ old }) => lockKey(old));
  return { reread, certain: [...reread, ...everyLock(facts)] };
}

/** A replica that lags would otherwise undo what the other one wrote. A pod can hold a thousand locks, so few are read. */
function forRecord(spec: LeaderSpec | undefined, facts: Facts): Checks {
  const stored = facts.leader?.spec;
  // A shim of an earlier release makes its own offer as soon as it reads `granted`.
  const isGrant = spec?.wait === 'granted' && stored?.wait !== 'granted';
  const endsWait = stored?.wait === 'granted' && spec?.wait !== 'granted';
  return {
    reread: endsWait ? stored.locks.map(lockKey) : locksInDispute(spec, stored).map(lockKey),
    certain: isGrant ? everyLock(facts) : [],
    impersonation:
      !!stored && !!spec && (stored.reason === 'may-impersonate') !== (spec.reason === 'may-impersonate'),
  };
}

function everyLock({ claims }: Facts): string[] {
  return claims.map(({ locks }) => lockKey(locks[0]));
}
