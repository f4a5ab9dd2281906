import { dig } from '../json.ts';
import { ELECTION_LABEL, WAIT_ANNOTATION, WOKEN_ANNOTATION } from '../names.ts';
import type { Finding } from '../reasons/index.ts';
import { POD_KEYS } from './keys.ts';

/**
 * Finds the keys that are in a workload's own metadata instead of its template's. Many charts put them in both, which
 * does no harm. The metadata may come from a file, and so have any type.
 */
export function misplacedKeys(own: unknown, template: unknown): Finding[] {
  const keys = POD_KEYS.filter(({ key, place }) => {
    const value = dig(own, [`${place}s`, key]);
    return key !== WOKEN_ANNOTATION && value !== undefined && value !== dig(template, [`${place}s`, key]);
  }).map(({ key }) => key);
  const others = keys.filter((key) => key !== ELECTION_LABEL && key !== WAIT_ANNOTATION);
  const findings: (Finding | false)[] = [
    keys.includes(ELECTION_LABEL) && { reason: 'label-misplaced' },
    keys.includes(WAIT_ANNOTATION) && { reason: 'wait-misplaced' },
    others.length > 0 && { reason: 'annotation-misplaced', detail: others.join(', ') },
  ];
  return findings.filter((finding) => finding !== false);
}
