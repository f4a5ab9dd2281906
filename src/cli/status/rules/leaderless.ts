/** Finds the enrolled locks that have expired or were freed, and that no pod of their workload takes. */
import { settingsFor } from '../../../model/enrolment/enrol.ts';
import { namesLock } from '../../../model/enrolment/lock-patterns.ts';
import { groupBy } from '../../../model/group-by.ts';
import type { Pod } from '../../../model/kubernetes.ts';
import { isFinished } from '../../../model/pods.ts';
import { isAbandoned, type Row } from './rows.ts';
import type { Setup } from './settings.ts';
import { workloadIn, workloadKey } from './workloads.ts';

export function findLeaderless(rows: Row[], pods: Pod[], { targets }: Setup, now: number): Set<Row> {
  const enrolled = pods.filter((pod) => !isFinished(pod) && settingsFor(pod, targets));
  const members = groupBy(enrolled, (pod) => [workloadKey(workloadIn(pod))]);
  const leading = new Set(
    rows.flatMap(({ lock, pod, workload }) =>
      pod && workload && !isAbandoned(lock, now) ? workloadKey(workload) : [],
    ),
  );
  const isLeaderless = ({ lock, election, pod, workload, guessed }: Row): boolean => {
    if (!workload || guessed || lock.protection || !isAbandoned(lock, now)) return false;
    const [member] = members.get(workloadKey(workload)) ?? [];
    if (!member) return false;
    const named = settingsFor(member, targets)?.locks;
    if (named) return election.some((half) => namesLock(named, workload.namespace, half));
    // A workload that leads by another lock may have given this one up, as after a renaming.
    return (pod !== undefined && !isFinished(pod)) || !leading.has(workloadKey(workload));
  };
  return new Set(rows.filter(isLeaderless));
}
