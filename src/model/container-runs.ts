/** What the kubelet has reported of a pod's containers. Its times are cut to whole seconds. */
import type { Container, ContainerState, ContainerStatus, Pod } from './kubernetes.ts';
import { isFinished, longRunningContainers } from './pods.ts';
import { parseTime } from './time.ts';

export interface EndedRun {
  startedAt: number;
  finishedAt: number;
}

export interface ContainerHistory {
  name: string;
  /** The status is missing, or made up for a container that the kubelet lost sight of. */
  unknown: boolean;
  runningSince?: number;
  restartCount: number;
  /** The runs that have ended. A status shows the last two at most. */
  ended: EndedRun[];
  /** Whether a run may have started since this status was taken, or may yet start. */
  mayStart: boolean;
}

export function historiesOf(pod: Pod): ContainerHistory[] {
  const { spec, status } = pod;
  const policy = spec.restartPolicy ?? 'Always';
  // One container's rules can restart the others too.
  const all = [...(spec.initContainers ?? []), ...spec.containers];
  const hasRules = all.some((container) => container.restartPolicyRules?.length);
  const read = (
    containers: Container[] = [],
    statuses: ContainerStatus[] = [],
    restart: string,
  ): ContainerHistory[] =>
    containers.map((container) => {
      const own = statuses.find(({ name }) => name === container.name);
      const mayStart = !isFinished(pod) && (hasRules || mayRunAgain(container, own?.state, restart));
      return { name: container.name, mayStart, restartCount: own?.restartCount ?? 0, ...runsOf(own) };
    });
  const initPolicy = policy === 'Never' ? 'Never' : 'OnFailure';
  const init = read(spec.initContainers, status?.initContainerStatuses, initPolicy);
  const ephemeral = read(spec.ephemeralContainers, status?.ephemeralContainerStatuses, 'Never');
  const sidecars = new Set(longRunningContainers(spec).map(({ name }) => name));
  // A plain init container or an ephemeral one may hold a lock while it runs, but its end does not show the leader's.
  // An unknown status of a plain init container is ignored, because it ended before the app began.
  return [
    ...init.map((history) =>
      sidecars.has(history.name) ? history : { ...history, ended: [], unknown: false },
    ),
    ...read(spec.containers, status?.containerStatuses, policy),
    ...ephemeral.map((history) => ({ ...history, ended: [] })),
  ];
}

/** The phase alone does not show a pod's end: the garbage collector also marks the pods of a lost node as Failed. */
export function mayBeAlive(pod: Pod): boolean {
  // A pod that the kubelet refused is failed without any container status.
  const statuses = pod.status?.containerStatuses ?? [];
  return !isFinished(pod) || statuses.some(({ state }) => state?.running !== undefined);
}

/**
 * The kubelet's garbage collector may remove a dead container just as the next one starts, and the status then forgets
 * that run. This puts back the end that `earlier`, a state of the same pod, has reported.
 */
export function withReportedEnds<T extends Pod>(pod: T, earlier: Pod | undefined): T {
  const hasForgotten = ({ restartCount, state, lastState }: ContainerStatus): boolean =>
    restartCount > 0 && state?.running !== undefined && !lastState?.terminated;
  const { containerStatuses = [], initContainerStatuses = [] } = pod.status ?? {};
  if (![...containerStatuses, ...initContainerStatuses].some(hasForgotten)) return pod;

  const before = [
    ...(earlier?.status?.containerStatuses ?? []),
    ...(earlier?.status?.initContainerStatuses ?? []),
  ];
  const restore = (status: ContainerStatus): ContainerStatus => {
    const own = before.find(({ name }) => name === status.name);
    return own && hasForgotten(status)
      ? { ...status, lastState: endBeforeRun(status.restartCount, own) }
      : status;
  };
  const status = {
    ...pod.status,
    containerStatuses: containerStatuses.map(restore),
    initContainerStatuses: initContainerStatuses.map(restore),
  };
  return { ...pod, status };
}

/** What a status says of the run just before the one with this restart count. */
function endBeforeRun(
  run: number,
  { restartCount, state, lastState }: ContainerStatus,
): ContainerState | undefined {
  if (state?.running) return restartCount === run ? lastState : undefined;
  if (restartCount !== run - 1) return undefined;
  return state?.terminated ? state : lastState;
}

function runsOf(
  status: ContainerStatus | undefined,
): Omit<ContainerHistory, 'name' | 'mayStart' | 'restartCount'> {
  const { state = {}, lastState = {} } = status ?? {};
  const runs = [lastState.terminated, state.terminated].filter((run) => run !== undefined).map(readRun);
  const runningSince = state.running && (parseTime(state.running.startedAt) ?? -Infinity);
  // What became of an earlier run no longer matters once the kubelet has started another.
  const lost = runningSince === undefined && runs.length > 0 && runs.at(-1) === undefined;
  return { unknown: !status || lost, runningSince, ended: runs.filter((run) => run !== undefined) };
}

function readRun(run: NonNullable<ContainerState['terminated']>): EndedRun | undefined {
  const [startedAt, finishedAt] = [parseTime(run.startedAt), parseTime(run.finishedAt)];
  if (run.reason === 'ContainerStatusUnknown' || startedAt === undefined || !finishedAt) return undefined;
  // A container that failed to start is dated 1970, and must not seem to have run ever since.
  return { startedAt: startedAt > 0 ? startedAt : Infinity, finishedAt };
}

function mayRunAgain(container: Container, state: ContainerState | undefined, podPolicy: string): boolean {
  if (!state?.terminated) return true;
  const policy = container.restartPolicy ?? podPolicy;
  return policy !== 'Never' && (policy !== 'OnFailure' || state.terminated.exitCode !== 0);
}
