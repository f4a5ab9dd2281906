/** The product's objects that concern a namespace, read afresh. */
import { api, holderOf, path, sleep, type Json } from '../lab/index.ts';
import { podOf } from './check/handovers.ts';
import { MARK } from './recorder.ts';

export interface Census {
  /** Each a pod's name, but for marks, which are a Lease's. */
  leaders: string[];
  /** Those whose pod is gone, or holds no lock. */
  idleLeaders: string[];
  entries: string[];
  marks: string[];
}

export async function census(namespace: string): Promise<Census> {
  const urls = [path('leaders'), path('fences'), path('leases', namespace), path('pods', namespace)];
  const [leaders = [], fences = [], leases = [], pods = []] = await Promise.all(urls.map(api.list));
  const holders = new Set(leases.map((lease) => podOf(holderOf(lease))));
  const leading = pods.filter((pod) => holders.has(pod.metadata.name)).map((pod) => pod.metadata.uid);
  const ours = leaders.filter((leader) => leader.spec.pod.namespace === namespace);
  return {
    leaders: ours.map((leader) => leader.spec.pod.name),
    idleLeaders: ours
      .filter((leader) => !leading.includes(leader.metadata.name))
      .map(({ spec }) => spec.pod.name),
    entries: fences
      .flatMap((fence) => Object.values<Json>(fence.pods ?? {}))
      .flatMap((entry) => (entry.namespace === namespace ? [entry.name] : [])),
    marks: leases.flatMap(({ metadata }) => (metadata.annotations?.[MARK] ? [metadata.name] : [])),
  };
}

/** An entry goes 30 s after its pod. This is only waited out if something has leaked. */
const PATIENCE_MS = 150_000;

/** Waits for all that a finished handoff should leave behind to go, and gives what has not. */
export async function awaitLeaks(namespace: string): Promise<string[]> {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const { idleLeaders, entries, marks } = await census(namespace);
    const leaks = [
      ...idleLeaders.map((pod) => `the Leader of ${pod}`),
      ...entries.map((pod) => `the fence entry of ${pod}`),
      ...marks.map((lock) => `the mark on ${lock}`),
    ];
    if (leaks.length === 0 || Date.now() > deadline) return leaks;
    await sleep(1000);
  }
}
