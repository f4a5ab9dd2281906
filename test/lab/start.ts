/** From nothing to a lab with the product in it, and back. */
import { spawnSync } from 'node:child_process';
import { mkdtempSync, chmodSync, rmSync } from 'node:fs';
import { constants } from 'node:os';
import { apiServers, cluster, CLUSTER_SCRIPT, nodeNames } from './cluster.ts';
import { electorImage, electorLayer } from './images.ts';
import { buildProductImage } from './product-image.ts';
import { product } from './product.ts';
import { labFolder, type Json } from './settings.ts';

export interface StartOptions {
  /** The chart's values, or false for a cluster without the product. */
  values?: Json;
  audit?: boolean;
  progress?: (step: string) => void;
}

/** A lab that is up keeps its size, so a run on it must not pass for one of another. */
export function checkSize(): void {
  for (const [setting, { length }] of Object.entries({ NODES: nodeNames(), APISERVERS: apiServers() })) {
    const wanted = process.env[setting];
    if (wanted && wanted !== String(length)) {
      throw new Error(
        `${setting} is ${wanted}, but the lab in ${labFolder()} has ${length}. Take it down, or set another LAB.`,
      );
    }
  }
}

/** Boots the lab unless it is up, builds the images meanwhile, and installs the product. */
export async function startLab({ values = {}, audit, progress }: StartOptions = {}): Promise<void> {
  progress?.('Starting the cluster and building the images');
  const boot = async (): Promise<unknown> => ((await cluster.isUp()) ? checkSize() : cluster.up({ audit }));
  // All are awaited even if one fails, so that no clean-up races with a cluster that is still starting.
  const steps = await Promise.allSettled([boot(), electorLayer(), values && buildProductImage()]);
  for (const step of steps) if (step.status === 'rejected') throw step.reason;
  if (values) progress?.('Installing lease-handoff');
  await Promise.all([electorImage(), values && product.install(values)]);
}

/**
 * Points this process and its children at a lab that is taken down when it exits, also by a signal.
 * If LAB is set, that lab is used instead, and left running if it was.
 */
export async function useTemporaryLab(): Promise<void> {
  const chosen = process.env.LAB;
  if (chosen && (await cluster.isUp())) return;
  // Not below TMPDIR: the cluster's user must reach the folder, and a socket's path must be short.
  const folder = chosen || mkdtempSync('/tmp/handoff-');
  if (!chosen) chmodSync(folder, 0o755);
  process.env.LAB = folder;

  process.on('exit', () => {
    spawnSync('setsid', ['--wait', CLUSTER_SCRIPT, 'down'], { stdio: 'inherit' });
    if (!chosen) rmSync(folder, { recursive: true, force: true });
  });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => process.exit(128 + constants.signals[signal]));
  }
}
