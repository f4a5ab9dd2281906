/** `npm run chaos -- --restart-window`: how long a restarted API server accepts a fenced pod's writes. */
import { loadavg } from 'node:os';
import { api, openScene, path, supportingObjects, until } from '../../lab/index.ts';
import { policySkips } from './faults.ts';
import { probeRestart, writeAs } from './restart-probe.ts';
import { table } from './table.ts';

const seconds = (ms: number | undefined): string => (ms === undefined ? '-' : (ms / 1000).toFixed(2));

/** Gives whether the fence held in every restart. */
export async function measureRestartWindow(restarts: number): Promise<boolean> {
  await using scene = await openScene('restart window');
  const { namespace } = scene;
  await Promise.all(supportingObjects(namespace, {}).map(api.apply));
  // No node takes this pod. It only has to exist, or the controller would lift its entry.
  const spec = { schedulerName: 'none', containers: [{ name: 'app', image: 'none' }] };
  const pod = await api.create({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'fenced', namespace },
    spec,
  });
  const caller = { namespace, account: 'web', target: 'writes-lock', podUid: pod.metadata.uid };

  await until('a write before the fence', async () => (await writeAs(caller)) === 'accepted');
  await api.patch(path('fences', '', 'default'), {
    pods: { [caller.podUid]: { namespace, name: 'fenced', locks: [`${namespace}/released=fenced`] } },
  });
  await until('the fence to hold', async () => (await writeAs(caller)) === 'fenced');

  const rows = [];
  for (let i = 1; i <= restarts; i++) {
    const skips = policySkips();
    const { accepted, firstRefusal } = await probeRestart(caller);
    const times = [accepted[0], accepted.at(-1), firstRefusal].map(seconds);
    const alone = policySkips() > skips ? 'yes' : 'no';
    rows.push([i, accepted.length, ...times, alone, loadavg()[0]?.toFixed(1) ?? '']);
    console.log(`Restart ${i}: ${accepted.length} writes accepted`);
  }
  console.log('Times are in seconds after /readyz first passed.');
  console.log(
    table(
      ['Restart', 'Writes accepted', 'The first', 'The last', 'First refusal', 'Backup alone', 'Load'],
      rows,
    ),
  );
  return rows.every(([, accepted]) => accepted === 0);
}
