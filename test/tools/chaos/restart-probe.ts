/** Sends a fenced pod's writes to the API server while it restarts, and notes which of them it accepts. */
import { apiOf, apiServers, cluster, FENCE_POLICY, path, sleep } from '../../lab/index.ts';

export interface Caller {
  namespace: string;
  /** A service account that may patch the ConfigMap `target`. */
  account: string;
  target: string;
  podUid: string;
}

export interface Restart {
  /** When each accepted write was answered, in milliseconds after /readyz first passed. Earlier is negative. */
  accepted: number[];
  /** The same for the fence's first refusal. Undefined if none came. */
  firstRefusal: number | undefined;
}

const GAP_MS = 25;
/** Requests queue up in a server that is starting, and more would only slow it down. */
const MOST_PENDING = 8;
const SETTLED_MS = 3000;
/** The API server refreshes its list of kinds every 30 s. This allows for two rounds. */
const LONGEST_MS = 70_000;

const RESTARTED = 'apiserver-1';
/** A balancer would keep requests from a server that is not ready yet. */
const direct = () => apiOf(apiServers().length > 1 ? RESTARTED : undefined);

/** Impersonation gives admission the same user as the pod's token would. */
export function writeAs(caller: Caller): Promise<'accepted' | 'fenced' | 'failed'> {
  const headers = {
    'content-type': 'application/merge-patch+json',
    'impersonate-user': `system:serviceaccount:${caller.namespace}:${caller.account}`,
    'impersonate-extra-authentication.kubernetes.io%2fpod-uid': caller.podUid,
  };
  const body = { data: { n: crypto.randomUUID() } };
  return direct()
    .call('PATCH', path('configmaps', caller.namespace, caller.target), { headers, body })
    .then(
      () => 'accepted',
      (error: Error) =>
        error.message.includes(`ValidatingAdmissionPolicy '${FENCE_POLICY}`) ? 'fenced' : 'failed',
    );
}

async function whenReady(): Promise<number> {
  while (
    !(await direct()
      .text('/readyz')
      .catch(() => false))
  )
    await sleep(2 * GAP_MS);
  return performance.now();
}

/** Probes a server that has been stopped, from before it starts until the fence has held for a while. */
export async function probeStart(caller: Caller, started: Promise<unknown>): Promise<Restart> {
  const accepted: number[] = [];
  const refused: number[] = [];
  const pending = new Set<Promise<unknown>>();
  let readyAt = Infinity;
  void whenReady().then((at) => (readyAt = at));
  // A start that fails ends the probe, and is thrown below.
  started.catch(() => (readyAt = -Infinity));

  const settled = (): boolean => (refused.at(-1) ?? 0) > Math.max(readyAt, ...accepted) + SETTLED_MS;
  while (!settled() && performance.now() < readyAt + LONGEST_MS) {
    const write: Promise<unknown> = writeAs(caller).then((outcome) => {
      if (outcome !== 'failed') (outcome === 'accepted' ? accepted : refused).push(performance.now());
      pending.delete(write);
    });
    pending.add(write);
    if (pending.size >= MOST_PENDING) await Promise.race(pending);
    await sleep(GAP_MS);
  }
  await Promise.all([started, ...pending]);
  return { accepted: accepted.map((at) => at - readyAt), firstRefusal: refused[0] && refused[0] - readyAt };
}

export async function probeRestart(caller: Caller): Promise<Restart> {
  await cluster.stop(RESTARTED);
  return probeStart(caller, cluster.start(RESTARTED));
}
