/** A leader and a standby as bare pods, so that no replacement can take the lock in the standby's place. */
import {
  deletePod,
  electorArgs,
  type Elector,
  type ElectorOptions,
  type Json,
  type Scene,
} from '../lab/index.ts';
import { logged, type Moment } from './timeline.ts';

export interface Pair {
  leader: Json;
  standby: Json;
  /** The standby's workload. */
  next: Elector;
}

/** The rights of an elector that locks a ConfigMap, a Lease or both. */
export const ANY_LOCK_RULES = [
  { apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'create', 'update'] },
  { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['get', 'create', 'update'] },
];

const started: Promise<Pair>[] = [];

/** Returns once the leader writes and the standby has started. `standby` overrides the options for it. */
export function deployPair(
  scene: Scene,
  options: ElectorOptions,
  standby: ElectorOptions = {},
): Promise<Pair> {
  const pair = startPair(scene, options, standby);
  started.push(pair);
  return pair;
}

/** Waits for the other tests' pairs too. A hook has 1.5 s, which it may miss while their JVMs start. */
export const allStarted = (): Promise<unknown> => Promise.allSettled(started);

async function startPair(
  { deploy, history }: Scene,
  options: ElectorOptions,
  standby: ElectorOptions,
): Promise<Pair> {
  const start = (own: ElectorOptions): Promise<Elector> => {
    const all = { ...options, ...own };
    return deploy({ ...all, kind: 'Pod', args: electorArgs(all) });
  };
  const { leader } = await (await start({ name: 'old' })).settled();
  const next = await start({ name: 'next', ...standby });
  const [pod] = await next.ready();
  await logged(history, pod, 'started');
  return { leader, standby: pod, next };
}

export async function stop(pod: Json): Promise<Moment> {
  const at = Date.now();
  await deletePod(pod);
  return { at };
}
