/** The shim ends its container at the app's own grace period, and cannot read its pod. Its Leader says when not to. */
import { MODES } from '../../model/enrolment/settings.ts';
import type { Pod } from '../../model/kubernetes.ts';
import { ELECTION_LABEL } from '../../model/names.ts';
import { hookSeconds, isFinished, leadOf, waitOf } from '../../model/pods.ts';
import type { LeaderSpec } from '../../model/records.ts';
import { OVERRUN_MS } from '../../model/timings.ts';

/** A pod whose deletion gave it a longer period gets a Leader even if it holds no lock, or none any more. */
export function withLongerGrace(spec: LeaderSpec | undefined, pod: Pod | undefined): LeaderSpec | undefined {
  if (!pod || isFinished(pod) || !hasLongerGrace(pod)) return spec;
  const { namespace, name, labels } = pod.metadata;
  const mode = MODES.find((each) => each === labels?.[ELECTION_LABEL]) ?? 'after-exit';
  return { ...(spec ?? { pod: { namespace, name }, mode, release: 'never', locks: [] }), longerGrace: true };
}

/**
 * Only a period beyond the lengthened one is surely the deleter's own wish. Node autoscalers take the pod's period and
 * cap it, so one in between may be there only because of the wait.
 */
export function hasLongerGrace({ metadata, spec }: Pod): boolean {
  const lead = leadOf(spec);
  const own = lead && hookSeconds(lead, 'grace');
  return own !== undefined && (metadata.deletionGracePeriodSeconds ?? 0) > own + (waitOf(spec) ?? 0);
}

/** How long the app may run after SIGTERM: its own grace period, or the deletion's if that is longer. */
export function longestDrainMs(pod: Pod): number {
  const lead = hasLongerGrace(pod) ? undefined : leadOf(pod.spec);
  const given = Math.max(
    pod.spec.terminationGracePeriodSeconds ?? 30,
    pod.metadata.deletionGracePeriodSeconds ?? 0,
  );
  return ((lead && hookSeconds(lead, 'grace')) ?? given) * 1000 + OVERRUN_MS;
}
