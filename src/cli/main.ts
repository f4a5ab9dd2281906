#!/usr/bin/env node
import { Command } from 'commander';
import { PRODUCT } from '../model/names.ts';
import { VERSION } from '../version.ts';
import { certsCommand } from './certs/flags.ts';
import { checkCommand } from './check/flags.ts';
import { injectCommand } from './inject/flags.ts';
import { serveCommand } from './serve/flags.ts';
import { statusCommand } from './status/flags.ts';
import { uninstallCommand } from './uninstall/flags.ts';

const program = new Command(PRODUCT)
  .description(
    "Frees a stopping Kubernetes leader's lock, so that the next leader need not wait for it to expire.",
  )
  .version(VERSION)
  .showHelpAfterError('(add --help for usage)');

for (const command of [
  statusCommand,
  checkCommand,
  injectCommand,
  certsCommand,
  uninstallCommand,
  serveCommand,
])
  program.addCommand(command().copyInheritedSettings(program));

try {
  await program.parseAsync();
} catch (error) {
  console.error(`${PRODUCT}: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
}
