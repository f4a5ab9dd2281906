/** What to add to a workload so that its locks are covered, and in which mode. */
import { targetOf } from '../../../enrolment/rules/enrol.ts';
import { type LockPattern, namesLock, parseLockPatterns } from '../../../enrolment/rules/lock-patterns.ts';
import type { Settings } from '../../../enrolment/rules/settings.ts';
import { ELECTION_LABEL, LOCKS_ANNOTATION } from '../../../objects/names.ts';
import { isMirror } from '../../../objects/pods.ts';
import type { Finding, Reason } from '../../../objects/reasons/index.ts';
import { getsStamp, type Held, needsNaming } from './holdings.ts';
import { againstPreStop, slowDrainSeconds } from './pre-stop.ts';
import { locksText, type Marks, settingsOf } from './settings.ts';
import type { Setup } from './setup.ts';
import type { Subject } from './workloads.ts';

export interface Advice extends Marks {
  mode: 'pre-stop' | 'after-exit';
  /** What speaks against pre-stop, where the mode is our choice. */
  because: Finding[];
  /** The measured drain that pre-stop would save, if that is slow. Without one, pre-stop is never our choice. */
  slowDrainSeconds: number | null;
}

/** `disabled` is not among them: it is an answer. */
const MENDED_BY_SETTINGS: Reason[] = [
  'not-labelled',
  'unknown-mode',
  'static-pod',
  'observe-only',
  'not-in-locks',
  'other-namespace',
  'shared-name',
];

export function isMendable({ reason }: Finding): boolean {
  return MENDED_BY_SETTINGS.includes(reason);
}

export function advise(subject: Subject, setup: Setup): Advice {
  const { pod } = subject.held[0];
  const settings = settingsOf(pod, setup);
  const locks = locksToName(subject.held, settings, setup);
  const chosen = settings?.mode === 'observe' ? undefined : settings?.mode;
  const isOurChoice = !chosen && !isMirror(pod);
  const because = isOurChoice ? againstPreStop(subject, setup) : [];
  const drain = isOurChoice ? slowDrainSeconds(subject) : undefined;
  const mode = chosen ?? (drain !== undefined && because.length === 0 ? 'pre-stop' : 'after-exit');
  return {
    mode,
    because,
    labels: chosen ? {} : { [ELECTION_LABEL]: mode },
    annotations: locks === undefined ? {} : { [LOCKS_ANNOTATION]: locks },
    slowDrainSeconds: drain ?? null,
  };
}

/** For a workload that is covered after exit: the drain that pre-stop would save, if nothing speaks against it. */
export function gainFromPreStop(subject: Subject, setup: Setup): number | undefined {
  const { pod } = subject.held[0];
  const mayChange = settingsOf(pod, setup)?.mode === 'after-exit' && !isMirror(pod);
  return mayChange && againstPreStop(subject, setup).length === 0 ? slowDrainSeconds(subject) : undefined;
}

/** Whether a change belongs in the install's targets, since that is where the pod's settings come from. */
export function goesByTarget({ held: [{ pod }] }: Subject, setup: Setup): boolean {
  return isMirror(pod) || targetOf(pod, setup.targets) !== undefined;
}

/**
 * The whole new `locks` list, or undefined if the present one, or none, will do. `held` has the covered locks
 * too, since a list shuts out what it does not name.
 */
function locksToName(
  held: [Held, ...Held[]],
  settings: Settings | undefined,
  setup: Setup,
): string | undefined {
  const { pod } = held[0];
  const { namespace, annotations } = pod.metadata;
  const locks = settings ? settings.locks : parseLockPatterns(annotations?.[LOCKS_ANNOTATION] ?? '');
  if (!locks && !held.some((h) => needsNaming(h.pod, h.lock) && !getsStamp(h, setup))) return undefined;
  const missing = held
    .filter(({ election }) => election.every((half) => !namesLock(locks ?? [], namespace, half)))
    .flatMap(({ election }): LockPattern[] => election);
  return missing.length > 0 ? locksText([...(locks ?? []), ...missing], namespace) : undefined;
}
