/** Settings that do nothing, because they are misplaced or mistyped, and targets that select nothing. */
import { idleTargets } from '../../../enrolment/rules/idle-targets.ts';
import { watches } from '../../../enrolment/rules/namespaces.ts';
import { readSettings } from '../../../enrolment/rules/settings.ts';
import { namedNamespace } from '../../../enrolment/rules/target.ts';
import {
  CLEAR_ANNOTATION,
  CONTAINER_ANNOTATION,
  ELECTION_LABEL,
  LOCKS_ANNOTATION,
  ON_CRASH_ANNOTATION,
  WAIT_ANNOTATION,
} from '../../../objects/names.ts';
import type { Metadata, Pod } from '../../../objects/kubernetes.ts';
import { isDeleting, isFinished } from '../../../objects/pods.ts';
import type { Finding } from '../../../objects/reasons/index.ts';
import type { Setup } from './setup.ts';
import { type Definition, type Workload, workloadIn, workloadKey } from './workloads.ts';

/** `pods` are the labelled ones. A template counts too, since its workload may have no pod. */
export function findMistakes(
  definitions: Definition[],
  pods: Pod[],
): { workload: Workload; finding: Finding }[] {
  const live = pods.filter((pod) => !isDeleting(pod) && !isFinished(pod));
  const found = [
    ...definitions.map((each) => ({
      workload: each.workload,
      findings: [...misplaced(each), ...mistyped(each.template)],
    })),
    ...live.map((pod) => ({ workload: workloadIn(pod), findings: mistyped(pod.metadata) })),
  ].flatMap(({ workload, findings }) => findings.map((finding) => ({ workload, finding })));
  return [...new Map(found.map((m) => [`${workloadKey(m.workload)} ${m.finding.reason}`, m])).values()];
}

const SETTINGS = [LOCKS_ANNOTATION, CONTAINER_ANNOTATION, ON_CRASH_ANNOTATION, CLEAR_ANNOTATION];

/** Many charts put their labels in both places, which does no harm. */
function misplaced({ own, template }: Definition): Finding[] {
  const label = own.labels[ELECTION_LABEL];
  const isMisplaced = (key: string): boolean =>
    key in own.annotations && own.annotations[key] !== template.annotations[key];
  const others = SETTINGS.filter(isMisplaced);
  const findings: (Finding | false)[] = [
    label !== undefined && label !== template.labels[ELECTION_LABEL] && { reason: 'label-misplaced' },
    isMisplaced(WAIT_ANNOTATION) && { reason: 'wait-misplaced' },
    others.length > 0 && { reason: 'annotation-misplaced', detail: others.join(', ') },
  ];
  return findings.filter((finding) => finding !== false);
}

function mistyped(metadata: Metadata): Finding[] {
  const read = readSettings(metadata);
  return read.type === 'found' || ['not-labelled', 'disabled'].includes(read.finding.reason)
    ? []
    : [read.finding];
}

/** `pods` are all those of `namespace`, so a view of one namespace judges only the targets that name it. */
export function findIdleTargets(
  setup: Setup,
  pods: Pod[],
  namespace: string | undefined,
): (Finding & { index: number })[] {
  const { targets, existingNamespaces: namespaces, preStop } = setup;
  const watched = pods.filter(({ metadata }) => watches(setup, metadata.namespace));
  return idleTargets(targets, { namespaces, pods: watched, preStop }).filter(
    ({ index }) => namespace === undefined || namedNamespace(targets[index] ?? {}) === namespace,
  );
}
