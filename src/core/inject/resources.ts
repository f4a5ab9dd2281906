import type { Resources } from '../objects.ts';

/** The copy counts against the init container's limit, and a pod whose init container is killed never starts. */
const MIN_MEMORY_BYTES = 16 * 2 ** 20;

const UNITS: Record<string, number> = {
  m: 1e-3,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
};

export function hasRoomForShim(resources: Resources | undefined): boolean {
  const limit = resources?.limits?.memory;
  if (limit == null) return true;
  const [, number, unit = ''] = /^(.*?)(m|k|Ki|[MG]i?)?$/.exec(String(limit)) ?? [];
  const bytes = Number(number) * (UNITS[unit] ?? 1);
  // Zero is no limit. NaN is a larger unit, or a value that the API server will refuse.
  return !(bytes > 0 && bytes < MIN_MEMORY_BYTES);
}

/**
 * The cpu and memory of a hooked container, for the init container. Init containers count as a maximum and
 * not as a sum, so a copy changes neither the QoS class nor what a quota charges, and it passes any
 * LimitRange or pod-level limit that the original passes. Made-up values would not.
 */
export function copyResources(resources: Resources | undefined): { resources?: Resources } {
  const copy: Resources = {};
  for (const kind of ['limits', 'requests'] as const) {
    for (const name of ['cpu', 'memory']) {
      const quantity = resources?.[kind]?.[name];
      if (quantity != null) (copy[kind] ??= {})[name] = quantity;
    }
  }
  return (copy.limits ?? copy.requests) ? { resources: copy } : {};
}
