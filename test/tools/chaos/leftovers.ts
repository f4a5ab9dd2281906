/** The product's objects that concern a namespace, read afresh. */
import { api, path, sleep, type Json } from '../../lab/index.ts';
import { MARK, OFFERED } from './recorder.ts';

export interface Census {
  /** Each a pod's name, but for marks and offers, which are a Lease's. */
  leaders: string[];
  /** Those whose pod is gone, or holds no lock. */
  idleLeaders: string[];
  entries: string[];
  marks: string[];
  /** Also the remains of one that has ended. */
  offers: string[];
}

const hasMark = ({ annotations = {} }: Json): boolean =>
  MARK in annotations || 'lease-handoff.io/declined' in annotations;
const hasOffer = ({ labels = {}, annotations = {} }: Json): boolean =>
  OFFERED in labels || 'lease-handoff.io/until' in annotations;

/** `leading` has the UIDs of the pods that hold a lock. */
export async function census(namespace: string, leading: string[] = []): Promise<Census> {
  const urls = [path('leaders'), path('fences'), path('leases', namespace)];
  const [leaders = [], fences = [], leases = []] = await Promise.all(urls.map(api.list));
  const ours = leaders.filter((leader) => leader.spec.pod.namespace === namespace);
  return {
    leaders: ours.map((leader) => leader.spec.pod.name),
    idleLeaders: ours
      .filter((leader) => !leading.includes(leader.metadata.name))
      .map(({ spec }) => spec.pod.name),
    entries: fences
      .flatMap((fence) => Object.values<Json>(fence.pods ?? {}))
      .flatMap((entry) => (entry.namespace === namespace ? [entry.name] : [])),
    marks: leases.flatMap(({ metadata }) => (hasMark(metadata) ? [metadata.name] : [])),
    offers: leases.flatMap(({ metadata }) => (hasOffer(metadata) ? [metadata.name] : [])),
  };
}

/** An entry goes 30 s after its pod. This is only waited out if something has leaked. */
const PATIENCE_MS = 150_000;

/** Waits for all that a finished handoff should leave behind to go, and gives what has not. */
export async function awaitLeaks(namespace: string, leading: () => string[]): Promise<string[]> {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const { idleLeaders, entries, marks, offers } = await census(namespace, leading());
    const leaks = [
      ...idleLeaders.map((pod) => `the Leader of ${pod}`),
      ...entries.map((pod) => `the fence entry of ${pod}`),
      ...marks.map((lock) => `the mark on ${lock}`),
      ...offers.map((lock) => `the offer of ${lock}`),
    ];
    if (leaks.length === 0 || Date.now() > deadline) return leaks;
    await sleep(1000);
  }
}
