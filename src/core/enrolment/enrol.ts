import { ELECTION_LABEL } from '../names.ts';
import type { LabelSelector, Pod } from '../objects.ts';
import { isMirror } from '../pods.ts';
import type { Finding } from '../reasons/index.ts';
import { selects } from './selector.ts';
import { readSettings, type Settings } from './settings.ts';

/** Enrols pods that the user cannot label. */
export interface Target {
  namespace: string;
  selector: LabelSelector;
  /** A static target selects mirror pods only, and any other target selects none. */
  static: boolean;
  settings: Settings;
}

/**
 * The settings that apply to a pod, or why it is not enrolled. Its own label wins over targets, so
 * `disabled` opts out of one. Among targets the first wins.
 */
export function enrol(pod: Pod, targets: Target[]): Settings | Finding {
  const { namespace, labels } = pod.metadata;
  const mirror = isMirror(pod);
  const label = labels?.[ELECTION_LABEL];
  // Anyone who may create pods can forge a mirror pod, and it has no account whose rights could be checked.
  if (label === 'disabled' || (label !== undefined && !mirror)) return readSettings(pod.metadata);
  const target = targets.find(
    (t) => t.namespace === namespace && t.static === mirror && selects(t.selector, labels),
  );
  return target?.settings ?? { reason: mirror ? 'static-pod' : 'not-labelled' };
}
