/** What `lease-handoff status` says of the copies. */
import assert from 'node:assert/strict';
import { cluster, product, type Json } from '../lab/index.ts';
import { ELECTION, type Copy } from './copy.ts';

/** Our labels and annotations on the pod template, after a dry run of a command as it was printed. */
async function settingsAfter(command: string): Promise<Json> {
  const patched = JSON.parse(await cluster.run(['sh', '-c', `${command} --dry-run=server --output json`]));
  const { labels, annotations } = patched.spec.template.metadata;
  const all = Object.entries({ ...labels, ...annotations });
  return Object.fromEntries(all.filter(([key]) => key.startsWith('lease-handoff.io/')));
}

/** Gives the check that a labelled copy is covered, and that any other is advised `enabled` and nothing else. */
export async function checkStatus(): Promise<(copy: Copy) => Promise<void>> {
  const { locks } = JSON.parse(await product.cli(['status', '--all-namespaces', '--output', 'json']));
  return async ({ namespace, deployment, mode }) => {
    if (mode === 'none') {
      // For the whole cluster, it would print only the first ten patches.
      const printed = await product.cli(['status', '--namespace', namespace]);
      const commands = printed
        .replaceAll('\\\n', '')
        .split('\n')
        .filter((line) => /^\s+kubectl /.test(line) && line.includes(` deployment/${deployment} `));
      const advice = await Promise.all(commands.map(settingsAfter));
      assert.deepEqual(advice, [{ [ELECTION]: 'enabled' }], `For ${deployment}, status says:\n${printed}`);
    } else {
      const lock = locks.find(({ pod }: Json) => pod?.namespace === namespace);
      assert.ok(lock?.covered, `Of ${namespace}, status says: ${JSON.stringify(lock ?? locks)}`);
    }
  };
}
