/** Settings that do nothing, because they are misplaced or mistyped, and targets that select nothing. */
import { idleTargets } from '../enrolment/idle-targets.ts';
import { watches } from '../enrolment/namespaces.ts';
import { MODES, readSettings } from '../enrolment/settings.ts';
import { namedNamespace } from '../enrolment/target.ts';
import { ELECTION_LABEL, WAIT_ANNOTATION } from '../names.ts';
import type { Metadata, Pod } from '../objects.ts';
import { isDeleting, isFinished } from '../pods.ts';
import type { Finding } from '../reasons/index.ts';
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

/** Many charts put their labels in both places, which does no harm. */
function misplaced({ own, template }: Definition): Finding[] {
  const label = own.labels[ELECTION_LABEL];
  const keys = Object.entries(own.annotations)
    .filter(([key, value]) => template.annotations[key] !== value)
    .map(([key]) => key);
  const others = keys.filter((key) => key !== WAIT_ANNOTATION);
  const findings: (Finding | false)[] = [
    label !== undefined && label !== template.labels[ELECTION_LABEL] && { reason: 'label-misplaced' },
    keys.includes(WAIT_ANNOTATION) && { reason: 'wait-misplaced' },
    others.length > 0 && { reason: 'annotation-misplaced', detail: others.join(', ') },
  ];
  return findings.filter((finding) => finding !== false);
}

function mistyped(metadata: Metadata): Finding[] {
  const settings = readSettings(metadata);
  if (!('reason' in settings) || settings.reason === 'not-labelled' || settings.reason === 'disabled')
    return [];
  const meant = settings.reason === 'unknown-mode' && nearestMode(metadata.labels?.[ELECTION_LABEL] ?? '');
  return [meant ? { ...settings, detail: `${settings.detail ?? ''}; did you mean ${meant}?` } : settings];
}

const MOST_EDITS = 3;

/** Undefined for a value like `true`, which resembles none. */
export function nearestMode(text: string): string | undefined {
  const [best] = [...MODES, 'disabled']
    .map((mode) => ({ mode, edits: editDistance(text.toLowerCase(), mode) }))
    .sort((a, b) => a.edits - b.edits);
  return best && best.edits <= MOST_EDITS ? best.mode : undefined;
}

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const [replaced = 0, removed = 0] = row.slice(j);
      next.push(Math.min(replaced + Number(a[i] !== b[j]), removed + 1, (next[j] ?? 0) + 1));
    }
    row = next;
  }
  return row[b.length] ?? 0;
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
