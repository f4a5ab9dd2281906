/** What the kubelet has reported of a pod's containers. Its times are cut to whole seconds. */
import type { Container, ContainerState, ContainerStatus, Pod } from './kubernetes.ts';
import { isFinished, longRunningContainers } from './pods.ts';
import { parseTime } from './time.ts';

export interface EndedRun {
  startedAt: number;
  finishedAt: number;
}

export interface History {
  name: string;
  /** The status is missing, or made up for a container that the kubelet lost sight of. */
  unknown: boolean;
  runningSince?: number;
  /** The last two at most. */
  ended: EndedRun[];
  /** Whether a run may have started since this status was taken, or may yet start. */
  mayStart: boolean;
}

export function historiesOf(pod: Pod): History[] {
  const { spec, status } = pod;
  const policy = spec.restartPolicy ?? 'Always';
  // One container's rules can restart the others too.
  const hasRules = [...(spec.initContainers ?? []), ...spec.containers].some(
    (c) => c.restartPolicyRules?.length,
  );
  const read = (containers: Container[] = [], statuses: ContainerStatus[] = [], restart: string): History[] =>
    containers.map((container) => {
      const own = statuses.find(({ name }) => name === container.name);
      const mayStart = !isFinished(pod) && (hasRules || mayRunAgain(container, own?.state, restart));
      return { name: container.name, mayStart, ...runsOf(own) };
    });
  const init = read(
    spec.initContainers,
    status?.initContainerStatuses,
    policy === 'Never' ? 'Never' : 'OnFailure',
  );
  const ephemeral = read(spec.ephemeralContainers, status?.ephemeralContainerStatuses, 'Never');
  const sidecars = new Set(longRunningContainers(spec).map(({ name }) => name));
  // A plain init container or a debugging shell counts while it runs, but its end is no sign of the leader's.
  // And no app has ever run beside such an init container, whatever the kubelet remembers of it.
  return [
    ...init.map((history) =>
      sidecars.has(history.name) ? history : { ...history, ended: [], unknown: false },
    ),
    ...read(spec.containers, status?.containerStatuses, policy),
    ...ephemeral.map((history) => ({ ...history, ended: [] })),
  ];
}

/** The phase alone is not enough: the garbage collector also fails the pods of a lost node. */
export function mayBeAlive(pod: Pod): boolean {
  // A pod that the kubelet refused is failed without any container status.
  const statuses = pod.status?.containerStatuses ?? [];
  return !isFinished(pod) || statuses.some(({ state }) => state?.running !== undefined);
}

function runsOf(status: ContainerStatus | undefined): Omit<History, 'name' | 'mayStart'> {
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
