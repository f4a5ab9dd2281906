/** Somebody else's webhook, or a stand-in for ours: programs/faulty-webhook.ts on the cluster's loopback. */
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { CLUSTER_SCRIPT } from './cluster.ts';
import type { Scene } from './scene.ts';
import { until } from './wait.ts';

/** It runs until the test ends. `calls` are `/<fault> <object's name>`. */
export async function serveWebhook({
  defer,
}: Scene): Promise<{ url: string; caBundle: string; calls: string[] }> {
  const program = join(import.meta.dirname, 'programs/faulty-webhook.ts');
  const child = spawn(CLUSTER_SCRIPT, ['run', process.execPath, program], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  defer(() => child.stdin.end());
  const calls: string[] = [];
  createInterface(child.stdout).on('line', (line) => calls.push(line));
  return { ...JSON.parse(await until('the faulty webhook', () => calls.shift())), calls };
}
