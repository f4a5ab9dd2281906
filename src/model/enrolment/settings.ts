import {
  ACTS_OUTSIDE_API_ANNOTATION,
  CLEAR_ANNOTATION,
  CONTAINER_ANNOTATION,
  ELECTION_LABEL,
  LOCKS_ANNOTATION,
  ON_CRASH_ANNOTATION,
} from '../names.ts';
import type { Metadata, StringMap } from '../kubernetes.ts';
import { found, refused, type Result } from '../reasons/index.ts';
import { unknownKey } from './keys.ts';
import { LOCK_LIST_SYNTAX, type LockPattern, parseLockPatterns } from './lock-patterns.ts';
import { nearestMode } from './nearest-mode.ts';

/** `enabled` does all that is safe for any app: it is `after-exit` with a wait. */
export const MODES = ['enabled', 'pre-stop', 'after-exit', 'observe'] as const;
export const ON_CRASH = ['release', 'keep'] as const;
export const CLEAR = ['blank', 'remove'] as const;

export type Mode = (typeof MODES)[number];
export type Clear = (typeof CLEAR)[number];

export interface Settings {
  mode: Mode;
  locks?: LockPattern[];
  container?: string;
  onCrash: (typeof ON_CRASH)[number];
  clear?: Clear;
  /** The owner's word on whether the pod acts where the fence cannot stop it. Without it, the signs decide. */
  actsOutsideApi?: boolean;
}

/** What the pod's own label and annotations ask for, or why nothing is done for it. */
export function readSettings(metadata: Metadata | undefined): Result<Settings> {
  const label = metadata?.labels?.[ELECTION_LABEL];
  if (label === 'disabled') return refused('disabled');
  // The unknown key may be the label itself.
  const finding = unknownKey(metadata);
  if (finding) return { type: 'refused', finding };
  if (label === undefined) return refused('not-labelled');
  if (!isOneOf(MODES, label)) return unknownMode(label);
  return readAnnotations(label, metadata?.annotations ?? {});
}

// A typo must not fall back to a default, which may release more than the user meant.
function readAnnotations(mode: Mode, annotations: StringMap): Result<Settings> {
  const onCrash = annotations[ON_CRASH_ANNOTATION] ?? 'release';
  if (!isOneOf(ON_CRASH, onCrash)) return invalid(ON_CRASH_ANNOTATION, 'release or keep');

  const clear = annotations[CLEAR_ANNOTATION];
  if (clear !== undefined && !isOneOf(CLEAR, clear)) return invalid(CLEAR_ANNOTATION, 'blank or remove');

  const list = annotations[LOCKS_ANNOTATION];
  const locks = list === undefined ? undefined : parseLockPatterns(list);
  if (list !== undefined && !locks) {
    return invalid(LOCKS_ANNOTATION, LOCK_LIST_SYNTAX);
  }

  const outside = annotations[ACTS_OUTSIDE_API_ANNOTATION];
  if (outside !== undefined && !isOneOf(['true', 'false'], outside)) {
    return invalid(ACTS_OUTSIDE_API_ANNOTATION, '"true" or "false"');
  }
  const word = outside === undefined ? {} : { actsOutsideApi: outside === 'true' };
  return found({ mode, locks, container: annotations[CONTAINER_ANNOTATION], onCrash, clear, ...word });
}

function unknownMode(label: string | null): Result<never> {
  // A manifest's key with no value is null here.
  const nearest = nearestMode(label ?? '');
  const hint = nearest === undefined ? '' : `; did you mean ${nearest}?`;
  return refused('unknown-mode', `it is ${JSON.stringify(label)}${hint}`);
}

function invalid(annotation: string, expected: string): Result<never> {
  return refused('invalid-annotation', `${annotation} must be ${expected}`);
}

function isOneOf<T extends string>(values: readonly T[], value: string): value is T {
  return (values as readonly string[]).includes(value);
}
