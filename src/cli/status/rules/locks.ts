/** The `locks` list that a workload needs. */
import { type LockPattern, namesLock, parseLockPatterns } from '../../../model/enrolment/lock-patterns.ts';
import type { Pod } from '../../../model/kubernetes.ts';
import type { LockId } from '../../../model/locks/lock.ts';
import { LOCKS_ANNOTATION } from '../../../model/names.ts';
import { getsStamp, needsNaming, type PodRow, type PodRows } from './rows.ts';
import { locksText, type Setup } from './settings.ts';

/**
 * The whole new list, or undefined if the present one, or none, will do. `rows` has the covered locks too, since a
 * list shuts out what it does not name.
 */
export function locksToName(rows: PodRows, setup: Setup): string | undefined {
  const [{ pod, settings }] = rows;
  const { namespace, annotations } = pod.metadata;
  const present = settings ? settings.locks : parseLockPatterns(annotations?.[LOCKS_ANNOTATION] ?? '');
  const isNeeded = (row: PodRow): boolean =>
    csiSidecarOf(row) !== undefined || (needsNaming(row.pod, row.lock) && !getsStamp(row, setup));
  if (!present && !rows.some(isNeeded)) return undefined;

  const held = rows.map((row) => ({ election: row.election, container: csiSidecarOf(row) }));
  const missing = [...unseenProvisionerLock(rows), ...held].flatMap(
    ({ election, container }): LockPattern[] => {
      const naming = (present ?? []).filter((item) => election.some((l) => namesLock([item], namespace, l)));
      const isListed = naming.some((item) => container === undefined || item.container !== undefined);
      return isListed ? [] : election.map((half) => ({ ...half, container }));
    },
  );
  const kept = (present ?? []).filter(
    (item) =>
      item.name.includes('*') ||
      !missing.some((lock) => namesLock([item], namespace, { namespace, ...lock })),
  );
  return missing.length > 0 ? locksText([...kept, ...missing], namespace) : undefined;
}

const CSI_ROLE = /^(?:csi-|external-)+(provisioner|attacher|resizer|snapshotter|health-monitor)\b/;

/**
 * Each CSI sidecar elects by a lock of its own, and is the only one that acts on it. Its program, which is the lock's
 * field manager, is named after its role. So is the lock, except for the provisioner's.
 */
function csiSidecarOf({ pod, lock }: PodRow): string | undefined {
  const role = roleIn(lock.writer) ?? roleIn(lock.name);
  return role && containerFor(role, pod);
}

function roleIn(name = ''): string | undefined {
  return CSI_ROLE.exec(name)?.[1];
}

function containerFor(role: string, { spec: { containers } }: Pod): string | undefined {
  const [only, ...others] = containers.filter(
    ({ name, image }) => role === (roleIn(image?.split('/').at(-1)) ?? roleIn(name)),
  );
  return others.length === 0 && containers.length > 1 ? only?.name : undefined;
}

const CSI_DRIVER = /^external-(?:attacher-leader|resizer|snapshotter-leader|health-monitor-leader)-(.+)/;

/**
 * The holder string of a provisioner before 6.2 names no pod, so its lock has no row here until it is stamped. A list
 * without it would keep that stamp from ever coming. It is named after the driver, as its siblings' names show.
 */
function unseenProvisionerLock(rows: PodRows): { election: LockId[]; container: string }[] {
  const container = containerFor('provisioner', rows[0].pod);
  if (container === undefined || rows.some((row) => csiSidecarOf(row) === container)) return [];
  return rows
    .flatMap(({ lock: { kind, namespace, name: sibling } }) => {
      const name = CSI_DRIVER.exec(sibling)?.[1];
      return name === undefined || rows.some(({ lock }) => lock.name === name)
        ? []
        : { election: [{ kind, namespace, name }], container };
    })
    .slice(0, 1);
}
