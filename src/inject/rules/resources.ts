import type { LimitRangeItem, Resources } from '../../objects/kubernetes.ts';
import { amountOf } from './quantity.ts';

const MIB = 2 ** 20;

/** The copy counts against the init container's limit, and a pod whose init container is killed never starts. */
const MIN_MEMORY_BYTES = 16 * MIB;

/** What the copy needs, in whole units. Under a lower CPU limit, throttling would delay the pod's start. */
const NEEDS = [
  { name: 'cpu', unit: 'm', request: 10, limit: 200 },
  { name: 'memory', unit: 'Mi', request: 16, limit: 32 },
];

export function hasRoomForShim(resources: Resources | undefined): boolean {
  const bytes = amountOf(resources?.limits?.memory);
  // Zero is no limit, and so is NaN.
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
