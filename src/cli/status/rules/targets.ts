/** Advice as an entry of the install's `targets`, and the whole list with such entries in it. */
import { targetOf } from '../../../enrolment/rules/enrol.ts';
import { formatSelector, requiresLabel } from '../../../enrolment/rules/selector.ts';
import { type Clear, type Mode, readSettings, type Settings } from '../../../enrolment/rules/settings.ts';
import { namedNamespace, type Target } from '../../../enrolment/rules/target.ts';
import { groupBy } from '../../../objects/group-by.ts';
import { readWait } from '../../../inject/rules/wait.ts';
import { ELECTION_LABEL, ON_CRASH_ANNOTATION } from '../../../objects/names.ts';
import type { LabelSelector, Pod } from '../../../objects/kubernetes.ts';
import { isMirror } from '../../../objects/pods.ts';
import { found, refused, type Result } from '../../../objects/reasons/index.ts';
import { selectionFor } from './selecting.ts';
import { asLabelled, locksText, type Marks } from './settings.ts';
import type { Setup } from './setup.ts';
import type { Subject } from './workloads.ts';

/** In the chart's spelling. */
export interface TargetEntry {
  name?: string;
  namespace: string;
  selector: LabelSelector;
  election: Mode;
  wait?: string;
  static: boolean;
  locks?: string;
  container?: string;
  onCrash?: Settings['onCrash'];
  clear?: Clear;
}

export interface TargetAdvice {
  target: TargetEntry;
  /** The index of the installed target that enrols the pods now. The entry replaces it, or else must precede it. */
  installed: { index: number; replaced: boolean } | null;
}

/** `others` are the pods of the other workloads in its namespace. The entry keeps all that `changes` leave alone. */
export function adviseTarget(
  subject: Subject,
  changes: Marks,
  others: Pod[],
  setup: Setup,
): Result<TargetAdvice> {
  const { pod } = subject.held[0];
  const hasLabel = (each: Pod): boolean => each.metadata.labels?.[ELECTION_LABEL] !== undefined;
  if (hasLabel(pod) && !isMirror(pod)) return refused('label-wins');

  const present = targetOf(pod, setup.targets);
  const own = present && isOnlyFor(pod, present, others, setup) ? present : undefined;
  const unlabelled = others.filter((other) => !hasLabel(other));
  const selector = own ? found(own.selector) : soleSelector(subject, unlabelled);
  if (selector.type === 'refused') return selector;
  const labelled = asLabelled(pod, setup, changes);
  const settings = readSettings(labelled.metadata);
  if (settings.type === 'refused') return settings;
  const where = { name: own?.name, namespace: pod.metadata.namespace, selector: selector.value };
  return found({
    target: { ...where, ...entrySettings(subject, labelled, settings.value) },
    installed: present ? { index: setup.targets.indexOf(present), replaced: own !== undefined } : null,
  });
}

/** A target that enrols other workloads too, now or later, must not change for the sake of one. */
function isOnlyFor(pod: Pod, target: Target, others: Pod[], { targets }: Setup): boolean {
  if (isMirror(pod)) return true;
  const isNarrow = namedNamespace(target) !== undefined && requiresLabel(target.selector);
  return isNarrow && others.every((other) => targetOf(other, targets) !== target);
}

function soleSelector(subject: Subject, others: Pod[]): Result<LabelSelector> {
  const { selector, strangers } = selectionFor(subject, others);
  if (strangers[0]) return refused('no-selector', `${strangers[0].metadata.name} has them too`);
  return requiresLabel(selector) || isMirror(subject.held[0].pod) ? found(selector) : refused('no-selector');
}

function entrySettings(
  { held }: Subject,
  pod: Pod,
  settings: Settings,
): Omit<TargetEntry, 'namespace' | 'selector'> {
  const { mode, container, onCrash, clear } = settings;
  const isStatic = isMirror(pod);
  const wait = isStatic ? undefined : readWait(pod.metadata);
  const locks = settings.locks ?? (isStatic ? held.flatMap(({ election }) => election) : undefined);
  return {
    election: mode,
    wait: wait?.type === 'found' ? `${wait.value}s` : undefined,
    static: isStatic,
    locks: locks && locksText(locks, pod.metadata.namespace),
    container,
    onCrash: pod.metadata.annotations?.[ON_CRASH_ANNOTATION] === undefined ? undefined : onCrash,
    clear,
  };
}

export interface Listed<Advice> {
  target: object;
  /** Empty for an installed target that stays as it is. */
  advice: Advice[];
}

/** Helm replaces a list as a whole, so this has the installed targets too, in their order. The first match wins. */
export function mergeTargets<Advice extends TargetAdvice>(
  installed: object[],
  advised: Advice[],
): Listed<Advice>[] {
  const same = groupBy(advised, ({ target }) => [
    [target.namespace, target.static, formatSelector(target.selector)].join(' '),
  ]);
  // The static pods of one component lead on several nodes, and each is a workload of its own.
  const entries = [...same.values()].map((advice) => {
    const locks = [...new Set(advice.flatMap(({ target }) => target.locks?.split(',') ?? []))].join(',');
    return { target: { ...advice[0].target, locks: locks || undefined }, advice };
  });
  const at = (index: number | undefined): typeof entries =>
    entries.filter(({ advice }) => advice[0].installed?.index === index);
  const kept = installed.flatMap((target, index): Listed<Advice>[] => {
    const isReplaced = at(index).some(({ advice }) => advice[0].installed?.replaced);
    return isReplaced ? at(index) : [...at(index), { target, advice: [] }];
  });
  return [...kept, ...at(undefined)];
}
