/** The `locks` list that a workload needs. */
import { type LockPattern, namesLock, parseLockPatterns } from '../../../model/enrolment/lock-patterns.ts';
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

  const missing = rows.flatMap((row): LockPattern[] => {
    const container = csiSidecarOf(row);
    const naming = (present ?? []).filter((item) =>
      row.election.some((l) => namesLock([item], namespace, l)),
    );
    const isListed = naming.some((item) => container === undefined || item.container !== undefined);
    return isListed ? [] : row.election.map((half) => ({ ...half, container }));
  });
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
  const roleIn = (name = ''): string | undefined => CSI_ROLE.exec(name)?.[1];
  const role = roleIn(lock.writer) ?? roleIn(lock.name);
  const [only, ...others] = pod.spec.containers.filter(
    ({ name, image }) => role !== undefined && role === (roleIn(image?.split('/').at(-1)) ?? roleIn(name)),
  );
  return others.length === 0 && pod.spec.containers.length > 1 ? only?.name : undefined;
}
