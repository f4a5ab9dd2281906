/** Arrangements and checks that the tests of the handoff share. */
import assert from 'node:assert/strict';
import { api } from './api.ts';
import type { ElectorOptions } from './elector-manifests.ts';
import type { Elector } from './elector.ts';
import type { Change, History, Release } from './history.ts';
import type { Scene } from './scene.ts';
import type { Json } from './settings.ts';
import { until } from './wait.ts';

export const LEAVING = 'lease-handoff.io/leaving';

/** The revisions of a Lease that carry a shim's mark. */
export const marksOn = (history: History, lock = 'lock'): Change[] =>
  history.changes('leases', lock).filter(({ object }) => object.metadata.annotations?.[LEAVING]);

/** Asserts, by revisions alone, that the pod was fenced, then its shim freed the lock, then it got SIGTERM. */
export async function assertReleasedBeforeSigterm(
  history: History,
  pod: Json,
  lock = 'lock',
): Promise<Release> {
  const atSigterm = await until(`SIGTERM in ${pod.metadata.name}`, () =>
    history.logged(pod, 'lock-at-sigterm').find((line) => line.fields.lock === lock),
  );
  await history.catchUp('leases');
  await history.catchUp('fences');
  const identity = history.logged(pod, 'started').at(-1)?.fields.identity;
  const release = history.releases(lock).find(({ from }) => from === identity);

  assert.ok(release, `${lock} was not released`);
  assert.equal(release.by, 'lease-handoff-shim');
  assert.ok(
    (history.fenced(pod)?.revision ?? Infinity) < release.revision,
    'The release came before the fence',
  );
  assert.ok(release.revision <= Number(atSigterm.fields.revision), 'SIGTERM came before the release');
  assert.equal(release.object.metadata.annotations?.[LEAVING], undefined);
  return release;
}

/** A `pre-stop` leader that looks at its lock once a minute, so it misses its replacement, and an eager standby. */
export async function deployUnawareLeader(
  { deploy, namespace }: Scene,
  options: ElectorOptions = {},
): Promise<{ old: Elector; leader: Json; next: Elector }> {
  // With the label already there, its acquisition is stamped. Its next renewal would be a minute later.
  const metadata = { namespace, name: 'lock', labels: { 'lease-handoff.io/watched': 'true' } };
  await api.create({ apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata });
  const old = await deploy({
    name: 'old',
    kind: 'Pod',
    mode: 'pre-stop',
    timings: [137, 107, 60],
    ...options,
  });
  const { leader } = await old.settled();
  const next = await deploy({ name: 'next', kind: 'Pod', drain: 0 });
  await next.ready();
  return { old, leader, next };
}
