/** Keeps each pod's Leader object true. */
import { isSameLeader, planLeader } from '../../core/handoff/leader.ts';
import type { Claim } from '../../core/holder/claim.ts';
import { lockKey } from '../../core/locks/lock.ts';
import { API_VERSION } from '../../core/names.ts';
import { serviceAccountOf } from '../../core/pods.ts';
import type { Leader, LeaderSpec } from '../../core/records.ts';
import { accountMay } from '../../kube/access.ts';
import { unless } from '../../kube/errors.ts';
import { LEADERS, pathOf } from '../../kube/paths.ts';
import type { Context } from '../context.ts';

export async function reconcileLeader(context: Context, uid: string): Promise<undefined> {
  const { cache, holdings, config } = context;
  const known = cache.pods.get(uid);
  const present = known?.goneAt === undefined ? known : undefined;
  const cached = present ? await holdings.upheld(holdings.claims(present), 'cache') : [];
  const expected = planLeader(cached, config.preStop.enabled);
  const stored = cache.leaders.get(uid);
  if (isSameLeader(expected, stored?.spec)) return;

  // A replica whose cache lags would otherwise undo what the other one wrote.
  const claims = await readClaims(
    context,
    uid,
    [expected, stored?.spec].filter((spec) => spec !== undefined),
  );
  const spec = planLeader(claims, config.preStop.enabled);
  if (isSameLeader(spec, stored?.spec)) return;
  // On a conflict the other replica came first, and the watch will show what it wrote.
  const written = await unless(stored ? [404, 409] : [409], write(context, uid, stored, spec));
  if (written && !stored && spec?.release === 'before-stop') await warnOfImpersonation(context, claims);
}

async function readClaims({ holdings }: Context, uid: string, specs: LeaderSpec[]): Promise<Claim[]> {
  const known = specs[0] && (await holdings.readPod(uid, specs[0].pod));
  if (!known || known.goneAt !== undefined) return [];
  const locks = new Map(specs.flatMap((spec) => spec.locks).map((lock) => [lockKey(lock), lock]));
  const elections = await Promise.all([...locks.values()].map((lock) => holdings.readElection(lock)));
  return holdings.upheld(holdings.claims(known, elections), 'server');
}

function write({ api }: Context, name: string, stored?: Leader, spec?: LeaderSpec): Promise<unknown> {
  if (!stored) {
    return api.create(pathOf(LEADERS), { apiVersion: API_VERSION, kind: 'Leader', metadata: { name }, spec });
  }
  const { resourceVersion } = stored.metadata;
  const path = pathOf(LEADERS, { name });
  if (!spec) return api.call('DELETE', path, { preconditions: { resourceVersion } });
  return api.patch(path, { metadata: { resourceVersion }, spec: { ...spec, reason: spec.reason ?? null } });
}

async function warnOfImpersonation({ api, reporter }: Context, [claim]: Claim[]): Promise<void> {
  if (!claim) return;
  const { namespace } = claim.pod.metadata;
  const account = { namespace, name: serviceAccountOf(claim.pod) ?? '' };
  const answers = await Promise.all([
    accountMay(api, account, { verb: 'impersonate', group: '', resource: 'users' }),
    accountMay(api, account, { verb: 'impersonate', group: '', resource: 'serviceaccounts', namespace }),
  ]);
  if (answers.includes(true)) await reporter.report(claim, 'fence-incomplete', { reason: 'may-impersonate' });
}
