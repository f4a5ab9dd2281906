/** Helm waits in silence, so the namespace's Events say meanwhile what the rollout waits for. */
import { setTimeout as sleep } from 'node:timers/promises';
import { printable } from '../../src/cli/text.ts';
import { EVENTS, pathOf } from '../../src/cluster/client/paths.ts';
import type { Stored } from '../../src/model/kubernetes.ts';
import type { Target } from './target.ts';

interface Event extends Stored {
  type: string;
  reason: string;
  message: string;
}

const POLL_MS = 2000;

/** A replica fails its first probes at every start. */
const isNews = ({ type, reason }: Event): boolean =>
  type === 'Warning' ? reason !== 'Unhealthy' : ['ScalingReplicaSet', 'Pulling'].includes(reason);

export async function showEventsDuring({ api, namespace }: Target, work: () => Promise<void>): Promise<void> {
  // Whether the work goes on does not depend on what can be shown of it.
  const list = (): Promise<Event[]> => api.list<Event>(pathOf(EVENTS, { namespace })).catch(() => []);
  const old = new Set((await list()).map(({ metadata }) => metadata.resourceVersion));
  const shown = new Set<string>();
  const done = work().then(() => true);
  while (!(await Promise.race([done, sleep(POLL_MS, false)]))) {
    for (const { metadata, message } of (await list()).filter(isNews)) {
      if (old.has(metadata.resourceVersion) || shown.has(message)) continue;
      shown.add(message);
      console.error(`  ${printable(message)}`);
    }
  }
}
