/**
 * The keys that a pod may have under our prefix, and how a mistyped one is recognised. The chart gets a generated
 * copy. The patterns are regular expressions, for keys in lower case, as CEL has no edit distance.
 */
import type { Metadata } from '../kubernetes.ts';
import {
  ACTS_OUTSIDE_API_ANNOTATION,
  CLEAR_ANNOTATION,
  CONTAINER_ANNOTATION,
  ELECTION_LABEL,
  LOCKS_ANNOTATION,
  ON_CRASH_ANNOTATION,
  WAIT_ANNOTATION,
  WOKEN_ANNOTATION,
} from '../names.ts';
import type { Finding } from '../reasons/index.ts';

interface PodKey {
  key: string;
  place: 'label' | 'annotation';
  /** Matches its name, mistyped or not. A key that no user writes has none, and so is never suggested. */
  like?: string;
}

export const POD_KEYS: PodKey[] = [
  { key: ELECTION_LABEL, place: 'label', like: '(leader.?)?e[lect]{3,5}[ion]{0,4}s?' },
  { key: LOCKS_ANNOTATION, place: 'annotation', like: 'l[ocks]{2,5}|leases?' },
  { key: CONTAINER_ANNOTATION, place: 'annotation', like: 'co[ntaier]{5,8}(s|.?name)?' },
  { key: ON_CRASH_ANNOTATION, place: 'annotation', like: '(on.?)?c[rash]{3,5}' },
  { key: CLEAR_ANNOTATION, place: 'annotation', like: 'c[learn]{3,5}' },
  { key: WAIT_ANNOTATION, place: 'annotation', like: 'w[ait]{2,4}(s|.?(for|time|sec).*)?' },
  { key: ACTS_OUTSIDE_API_ANNOTATION, place: 'annotation', like: '(acts?.?)?out.?side.*' },
  { key: WOKEN_ANNOTATION, place: 'annotation' },
];

const NEAR_PREFIX = 'l[eas]{3,5}[-_.]?h[and]{2,4}[-_.]?(of{1,3}|over)([-.](k8s[.])?[a-z]{1,3})?[/.]';
const NAMES = POD_KEYS.flatMap(({ like }) => like ?? []).join('|');

/** Any name under our prefix. A prefix that is only near ours may be somebody else's, so there the name must fit too. */
export const OUR_KEYS = `^(lease-handoff[.]io/|${NEAR_PREFIX}(${NAMES})$)`;
const ours = new RegExp(OUR_KEYS);

export function isMeantForUs(key: string): boolean {
  return ours.test(key.toLowerCase());
}

/** Names the first key that is meant for us, but is mistyped, or is a label where it must be an annotation, or the reverse. */
export function unknownKey(metadata: Metadata | undefined): Finding | undefined {
  for (const place of ['label', 'annotation'] as const) {
    const key = Object.keys(metadata?.[`${place}s`] ?? {}).find(
      (key) => isMeantForUs(key) && !POD_KEYS.some((known) => known.key === key && known.place === place),
    );
    if (key === undefined) continue;
    const nearest = POD_KEYS.find(({ like }) => like && new RegExp(`[/.](${like})$`).test(key.toLowerCase()));
    const hint = nearest ? `; did you mean the ${nearest.place} ${nearest.key}?` : '';
    return { reason: 'invalid-annotation', detail: `the ${place} ${key} is unknown${hint}` };
  }
  return undefined;
}
