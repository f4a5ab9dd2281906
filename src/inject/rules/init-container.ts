/**
 * The resources and security context of the init container that copies the shim. Both follow the app's container,
 * so that a quota or policy which admits the app admits the init container too.
 */
import type {
  Container,
  LimitRangeItem,
  PodSpec,
  Resources,
  SecurityContext,
} from '../../model/kubernetes.ts';

const MIB = 2 ** 20;

/** The copied shim counts as the init container's memory, and a pod whose init container is killed never starts. */
const MIN_MEMORY_BYTES = 16 * MIB;

/** What copying the shim needs, in whole units. Under a lower CPU limit, throttling would delay the pod's start. */
const NEEDS = [
  { name: 'cpu', unit: 'm', request: 10, limit: 200 },
  { name: 'memory', unit: 'Mi', request: 16, limit: 32 },
];

export function hasRoomForShim(resources: Resources | undefined): boolean {
  const bytes = amountOf(resources?.limits?.memory);
  // A limit of zero means no limit. NaN means that none is set.
  return !(bytes > 0 && bytes < MIN_MEMORY_BYTES);
}

/**
 * The init container's resources, from those of a hooked container. Init containers count as a maximum and not
 * as a sum, so a copy changes neither the QoS class nor what a quota charges, and passes wherever the original
 * does. But it keeps the pod's request from being resized downwards. So cpu and memory shrink, if the
 * namespace's LimitRanges are known: one with a higher minimum would refuse the pod.
 */
export function installerResources(
  app: Resources | undefined,
  ranges?: LimitRangeItem[],
): { resources?: Resources } {
  const perContainer = ranges?.filter(({ type }) => type === 'Container');
  // Whatever is left out would get the LimitRange's default, which may be more than the app has.
  const defaulted = (perContainer ?? []).flatMap((item) =>
    Object.keys({ ...item.default, ...item.defaultRequest }),
  );
  const resources: Resources = {};
  for (const kind of ['limits', 'requests'] as const) {
    for (const name of new Set(['cpu', 'memory', 'ephemeral-storage', ...defaulted])) {
      const quantity = app?.[kind]?.[name];
      if (quantity != null) (resources[kind] ??= {})[name] = quantity;
    }
  }
  if (perContainer) for (const need of NEEDS) shrink(resources, need, perContainer);
  return (resources.limits ?? resources.requests) ? { resources } : {};
}

/** Request and limit shrink together, which keeps the QoS class and passes any cap on their ratio. */
function shrink(
  { requests, limits }: Resources,
  need: (typeof NEEDS)[number],
  ranges: LimitRangeItem[],
): void {
  const { name, unit } = need;
  const inUnits = (quantity: string | number | undefined): number =>
    amountOf(quantity) / amountOf(`1${unit}`) || 0;
  const [request, limit] = [inUnits(requests?.[name]), inUnits(limits?.[name])];
  if (!requests || request <= 0) return;
  const ratio = limit / request;
  const floors = [
    need.request,
    limit && need.limit / ratio,
    ...ranges.map(({ min }) => inUnits(min?.[name])),
  ];
  const least = Math.ceil(Math.max(...floors));
  // A limit below the request is for the API server to refuse.
  if (least >= request || (limit > 0 && ratio < 1)) return;
  requests[name] = `${least}${unit}`;
  if (limits && limit > 0) limits[name] = `${Math.floor(least * ratio)}${unit}`;
}

const DECIMAL: Record<string, number> = { n: -9, u: -6, m: -3, '': 0, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const BINARY = ['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];

/** A Kubernetes quantity as a number. NaN if there is none, or one that the API server will refuse. */
export function amountOf(quantity: string | number | undefined): number {
  const [, number, unit = ''] = /^([-+.\d]+(?:[eE][-+]?\d+)?)([a-zA-Z]*)$/.exec(String(quantity)) ?? [];
  const power = BINARY.indexOf(unit) + 1;
  return Number(number) * (power > 0 ? 1024 ** power : 10 ** (DECIMAL[unit] ?? NaN));
}

/**
 * The init container's security context. It has no privilege, and otherwise says what the app's container says:
 * one cluster demands a user or a seccomp profile on every container, and the next refuses a pod that sets one.
 */
export function installerSecurity(spec: PodSpec, app: Container | undefined): SecurityContext {
  const pod = spec.securityContext ?? {};
  const own = app?.securityContext ?? {};
  const context: SecurityContext = {
    allowPrivilegeEscalation: false,
    capabilities: { drop: [...new Set(['ALL', ...(own.capabilities?.drop ?? [])])] },
    readOnlyRootFilesystem: true,
    ...nonRoot(pod, own),
  };
  for (const key of ['runAsUser', 'runAsGroup', 'seLinuxOptions'] as const) {
    if (own[key] != null) Object.assign(context, { [key]: own[key] });
  }
  for (const key of ['seccompProfile', 'appArmorProfile'] as const) {
    // A profile that was made for the app could kill the copy, and the pod would never start.
    if (own[key] || pod[key]?.type === 'Localhost') context[key] = { type: 'RuntimeDefault' };
  }
  // The kubelet refuses a pod that asks for any other profile on a node without AppArmor.
  if (own.appArmorProfile?.type === 'Unconfined') context.appArmorProfile = own.appArmorProfile;
  return context;
}

/** The image's user is not root. But if the app's runAsUser is 0, runAsNonRoot would keep the container from starting. */
function nonRoot(pod: SecurityContext, own: SecurityContext): SecurityContext {
  if ((own.runAsUser ?? pod.runAsUser) !== 0) return { runAsNonRoot: true };
  return pod.runAsNonRoot ? { runAsNonRoot: false } : {};
}
