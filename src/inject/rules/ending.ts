/**
 * A wait lengthens the pod's grace period, but must not lengthen any container's life after SIGTERM. The shim ends its
 * container at the app's own period. These rules keep a wait from pods in which it could not, and see to the probes.
 */
import type { Container, PodSpec } from '../../model/kubernetes.ts';
import { hookSeconds, leadOf, longRunningContainers } from '../../model/pods.ts';
import { add, type PatchOperation, replace } from './patch.ts';

/** The probes whose failure kills a container. */
const PROBES = ['livenessProbe', 'startupProbe'] as const;
type ProbeKind = (typeof PROBES)[number];

/** From inside, PID 1 can be killed only while it runs, and no signal wakes these. A shell replaces itself with them. */
const ONLY_SLEEPS = /^(?:\S*sh -c )?(?:exec )?(?:\S*\/)?(?:sleep \w+|tail -f \/dev\/null)$/;

/** Why the shim could not end every container when the kubelet would have. `grace` is the app's own period. */
export function whyNotEndable(spec: PodSpec, grace: number): string | undefined {
  // PID 1 is then not the app, and the app's processes would have to be told from their neighbours'.
  if (spec.hostPID) return 'it has hostPID';
  if (spec.shareProcessNamespace) return 'it has shareProcessNamespace';
  for (const container of longRunningContainers(spec)) {
    const cause = whyNotContainer(spec, container, grace);
    if (cause) return `${container.name}: ${cause}`;
  }
  return undefined;
}

function whyNotContainer(spec: PodSpec, container: Container, grace: number): string | undefined {
  // A hook is not told why it runs, so the shim would cut the probe's period short.
  const longer = PROBES.find((kind) => (ownPeriod(spec, container, kind) ?? 0) > grace);
  if (longer) return `its ${longer} has a longer grace period than the pod`;
  if (mayEscapeSignals(container)) return 'it may change its user, so add the capability KILL';
  const words = [...(container.command ?? []), ...(container.args ?? [])];
  return ONLY_SLEEPS.test(words.join(' ').trim()) ? 'it only sleeps, so let it exit at SIGTERM' : undefined;
}

function mayEscapeSignals({ securityContext }: Container): boolean {
  const { add: added, drop } = securityContext?.capabilities ?? {};
  const has = (name: string): boolean => {
    const isIn = (list?: string[]): boolean => Boolean(list?.some((each) => each === name || each === 'ALL'));
    return isIn(added) || !isIn(drop);
  };
  return has('SETUID') && !has('KILL');
}

/** Gives each probe that has no period of its own the app's, or takes that back if the pod no longer waits. */
export function probePeriods(
  spec: PodSpec,
  container: Container,
  path: string,
  grace: number | undefined,
): PatchOperation[] {
  return PROBES.flatMap((kind) => {
    const probe = container[kind];
    if (!probe || ownPeriod(spec, container, kind) !== undefined) return [];
    const { terminationGracePeriodSeconds: written, ...rest } = probe;
    if (grace === undefined) return written == null ? [] : [replace(`${path}/${kind}`, rest)];
    const period = forProbe(grace);
    return written === period ? [] : [add(`${path}/${kind}/terminationGracePeriodSeconds`, period)];
  });
}

/** A period that equals the one in the lead's hook is taken to come from an earlier pass. */
function ownPeriod(spec: PodSpec, container: Container, kind: ProbeKind): number | undefined {
  const period = container[kind]?.terminationGracePeriodSeconds;
  if (period == null) return undefined;
  const lead = leadOf(spec);
  const earlier = lead && hookSeconds(lead, 'grace');
  return earlier !== undefined && period === forProbe(earlier) ? undefined : period;
}

/** The API server refuses a probe whose period is 0. */
function forProbe(grace: number): number {
  return Math.max(grace, 1);
}
