import { isMeantForUs } from '../../model/enrolment/keys.ts';
import { JOB_INDEX_ANNOTATION, nodeNameVariables } from '../../model/locks/identity.ts';
import { specTextOf } from '../../model/spec-text.ts';
import { outsideSigns } from '../../model/outside-api.ts';
import type { Container, ContainerState, ContainerStatus, Pod } from '../../model/kubernetes.ts';
import { hasShimHook, MIRROR_ANNOTATION, splitHook } from '../../model/pods.ts';
import type { Finding } from '../../model/reasons/index.ts';
import { isAttached, staysOnLostNode } from '../../model/replacement.ts';
import { isWellKnownSidecar } from '../../model/sidecars.ts';
import { shared } from './shared.ts';

export interface SlimPod extends Pod {
  /** These two stand in for the parts of the spec that they are drawn from. */
  outsideSigns: Finding[];
  specText: string;
}

const KEPT_ANNOTATIONS = [MIRROR_ANNOTATION, JOB_INDEX_ANNOTATION];

/** Keeps what the controller's decisions read, which is a small part of a pod. */
export function slimPod(pod: Pod): SlimPod {
  const { metadata, spec, status = {} } = pod;
  const annotations = Object.entries(metadata.annotations ?? {}).filter(
    ([key]) => isMeantForUs(key) || KEPT_ANNOTATIONS.includes(key),
  );
  const antiAffinity = spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return {
    outsideSigns: outsideSigns(pod),
    specText: specTextOf(pod),
    metadata: { ...metadata, annotations: Object.fromEntries(annotations), managedFields: undefined },
    spec: {
      containers: spec.containers.map(slimContainer),
      initContainers: spec.initContainers?.map(slimContainer),
      ephemeralContainers: spec.ephemeralContainers?.map(slimContainer),
      volumes: spec.volumes?.filter(isAttached),
      tolerations: spec.tolerations?.some(staysOnLostNode) ? spec.tolerations : undefined,
      terminationGracePeriodSeconds: spec.terminationGracePeriodSeconds,
      affinity: antiAffinity && { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [] } },
      serviceAccountName: spec.serviceAccountName,
      restartPolicy: spec.restartPolicy,
      nodeName: spec.nodeName,
      hostNetwork: spec.hostNetwork,
      hostname: spec.hostname,
      hostnameOverride: spec.hostnameOverride,
    },
    status: slimPodStatus(status),
  };
}

function slimPodStatus(status: NonNullable<Pod['status']>): Pod['status'] {
  return {
    phase: status.phase,
    startTime: status.startTime,
    conditions: status.conditions?.filter(
      ({ type }) => type === 'DisruptionTarget' || type === 'PodScheduled',
    ),
    containerStatuses: status.containerStatuses?.map(slimStatus),
    initContainerStatuses: status.initContainerStatuses?.map(slimStatus),
    ephemeralContainerStatuses: status.ephemeralContainerStatuses?.map(slimStatus),
  };
}

function slimContainer(container: Container): Container {
  const { name, restartPolicy, restartPolicyRules } = container;
  return {
    name,
    image: isWellKnownSidecar(container) ? container.image : undefined,
    restartPolicy,
    restartPolicyRules,
    env: nodeNameVariables(container),
    ports: container.ports?.filter(({ hostPort }) => hostPort),
    lifecycle: hasShimHook(container)
      ? { preStop: { exec: { command: splitHook(container).shim } } }
      : undefined,
  };
}

function slimStatus({ name, restartCount, state, lastState }: ContainerStatus): ContainerStatus {
  return { name: shared(name), restartCount, state: slimState(state), lastState: slimState(lastState) };
}

/** A run's last message may have 4 KiB. */
function slimState(state: ContainerState | undefined): ContainerState | undefined {
  if (!state?.terminated) return state?.running ? state : shared(state);
  const { exitCode, reason, startedAt, finishedAt } = state.terminated;
  return { ...state, terminated: { exitCode, reason, startedAt, finishedAt } };
}
