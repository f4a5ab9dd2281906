/** The CLI that `deploy` leaves behind, and the checks that it runs. */
import { spawnSync } from 'node:child_process';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { renderResult } from '../../src/cli/check/command.ts';
import type { CheckResult } from '../../src/cli/check/runner.ts';
import { terminalWidth } from '../../src/cli/text.ts';
import { PRODUCT } from '../../src/model/names.ts';
import { writePackage } from '../package.ts';
import { APP_LAYER, folderOf } from '../recipes.ts';
import { complaintOf, ROOT, run, USERS_FOLDER } from '../run.ts';
import type { Target } from './target.ts';

/** For a shell. */
export const quote = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/**
 * It runs on the Node of the project's tools, with the clone's npm packages, so the user needs no Node 24.
 * Gives the folder for the PATH.
 */
export async function writeCli(out: string, shimImage: string): Promise<string> {
  const [folder, bin] = [join(out, 'cli'), join(out, 'bin')];
  await rm(folder, { recursive: true, force: true });
  await writePackage(await folderOf(APP_LAYER), folder, shimImage);
  await mkdir(bin, { recursive: true });
  const command = [process.execPath, join(folder, 'bin/lease-handoff.js')].map(quote).join(' ');
  for (const name of [PRODUCT, 'kubectl-lease_handoff'])
    await writeFile(join(bin, name), `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
  return bin;
}

const placeOf = ({ namespace, context, kubeconfig }: Target): string[] => [
  `--namespace=${namespace}`,
  ...(context ? [`--context=${context}`] : []),
  ...(kubeconfig ? [`--kubeconfig=${kubeconfig}`] : []),
];

/** These warn of what `deploy` takes care of. */
const HANDLED = ['cert-manager', 'no-other-install'];

/** It runs from the source, since it comes before the build. */
export async function checkBefore(target: Target, manifest: string): Promise<void> {
  const flags = ['--pre', '--manifest=-', '--output=json', ...placeOf(target)];
  const args = [join(ROOT, 'src/cli/main.ts'), 'check', ...flags];
  const printed = await run(process.execPath, args, { cwd: USERS_FOLDER, input: manifest }).catch(
    (cause: unknown) => {
      const { stdout } = cause as { stdout?: string };
      if (!stdout) throw new Error(complaintOf(cause), { cause });
      return stdout;
    },
  );
  const { ok, checks } = JSON.parse(printed) as { ok: boolean; checks: CheckResult[] };
  for (const check of checks)
    if (check.result === 'failed' || (check.result === 'warning' && !HANDLED.includes(check.id)))
      console.error(renderResult(check, terminalWidth()));
  if (!ok) throw new Error('The cluster is not ready for this install. Nothing was changed.');
}

export function checkAfter(target: Target, bin: string): void {
  const args = ['check', '--wait=2m', ...placeOf(target)];
  const { status } = spawnSync(join(bin, PRODUCT), args, { cwd: USERS_FOLDER, stdio: 'inherit' });
  if (status !== 0) throw new Error(`It is installed, but ${quote(join(bin, PRODUCT))} check does not pass.`);
}
