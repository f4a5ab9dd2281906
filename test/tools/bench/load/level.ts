/** What the controller uses at one level of load. */
import { api, path, sleep, until } from '../../../lab/index.ts';
import { usage } from './meters.ts';
import type { Population } from './population.ts';

export interface Level {
  leases: number;
  pods: number;
  renewalsPerSecond: number;
  cores: number;
  memory: number;
  writes: number;
}

const CALM_MS = 1500;
/** One Lease in five has an enrolled holder. */
const LEASES_PER_POD = 5;

/** Call it once the Leaders are there. The slower replica may still be asking about the last locks. */
export async function awaitQuiet(writes: () => Promise<number>): Promise<void> {
  // A counter that saw not even those would make its zero worthless.
  if ((await writes()) === 0) throw new Error("The controller's writes are not being counted");
  for (let tries = 0; tries < 10; tries++) {
    const before = await writes();
    await sleep(CALM_MS);
    if ((await writes()) === before) return;
  }
}

async function countLeaders(): Promise<number> {
  const { items, metadata } = await api.get(`${path('leaders')}?limit=1`);
  return items.length + (metadata.remainingItemCount ?? 0);
}

/** Adds leaders up to that many, and other people's Leases. Returns when the controller has nothing left to do. */
export async function growCluster(
  population: Population,
  pods: number,
  writes: () => Promise<number>,
): Promise<void> {
  await population.growTo(pods);
  await until(`${pods} Leader objects`, async () => (await countLeaders()) === pods, {
    every: 1000,
    timeout: 600_000,
  });
  // While any pod holds nothing by name, the controller would label the strangers' Leases as perhaps that pod's.
  await awaitQuiet(writes);
  await population.fillTo(pods * LEASES_PER_POD);
  await awaitQuiet(writes);
}

/** Each Lease is renewed once in `seconds`, if the machine can. */
export async function measure(
  population: Population,
  writes: () => Promise<number>,
  seconds: number,
): Promise<Level> {
  const { leases, pods } = population;
  const written = await writes();
  const [before, started] = [await usage(), performance.now()];
  const renewals = await population.renew(leases / seconds, seconds);
  const [after, took] = [await usage(), (performance.now() - started) / 1000];
  return {
    leases,
    pods,
    renewalsPerSecond: renewals / took,
    cores: (after.cpuSeconds - before.cpuSeconds) / took,
    memory: Math.max(before.megabytes, after.megabytes),
    writes: (await writes()) - written,
  };
}
