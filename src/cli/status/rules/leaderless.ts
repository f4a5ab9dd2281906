/** Finds the enrolled locks that have expired or were freed, and that no pod of their workload takes. */
import { settingsFor } from '../../../model/enrolment/enrol.ts';
import { namesLock } from '../../../model/enrolment/lock-patterns.ts';
import type { Settings } from '../../../model/enrolment/settings.ts';
import { isFinished } from '../../../model/pods.ts';
import { isAbandoned, type Row, type View } from './rows.ts';
import { workloadIn, workloadKey } from './workloads.ts';

export function findLeaderless(rows: Row[], view: View): Set<Row> {
  const { now } = view;
  const meantToLead = enrolledWorkloads(view);
  const leading = new Set(
    rows.flatMap(({ lock, pod, workload }) =>
      pod && workload && !isAbandoned(lock, now) ? workloadKey(workload) : [],
    ),
  );
  const isLeaderless = ({ lock, election, pod, workload, guessed }: Row): boolean => {
    if (!workload || guessed || lock.protection || !isAbandoned(lock, now)) return false;
    const settings = meantToLead.get(workloadKey(workload));
    if (!settings) return false;
    const named = settings.locks;
    if (named) return election.some((half) => namesLock(named, workload.namespace, half));
    // A workload that leads by another lock may have given this one up, as after a renaming.
    return (pod !== undefined && !isFinished(pod)) || !leading.has(workloadKey(workload));
  };
  return new Set(rows.filter(isLeaderless));
}

/** The settings of each workload that is meant to run. One whose pods are all refused has only its template. */
function enrolledWorkloads({ pods, definitions, setup }: View): Map<string, Settings> {
  const templates = definitions
    .filter(({ replicas }) => replicas > 0)
    .map(({ workload, template }) => ({
      workload,
      pod: { metadata: { ...template, namespace: workload.namespace }, spec: { containers: [] } },
    }));
  const live = pods.filter((pod) => !isFinished(pod)).map((pod) => ({ workload: workloadIn(pod), pod }));
  return new Map(
    [...templates, ...live].flatMap(({ workload, pod }) => {
      const settings = settingsFor(pod, setup.targets);
      return settings ? [[workloadKey(workload), settings]] : [];
    }),
  );
}
