#!/usr/bin/env node
// Runs the compiled CLI in a release's package, and the source in an install from git or from a clone.
//
// Such an install cannot compile it. If a git dependency has a script named build, prepare, prepack, install,
// preinstall or postinstall, npm runs a second install in the clone. That one inherits --global, so it installs no
// compiler, and replaces the package with a link to the clone, which npm then deletes. So those scripts must be absent.
import './check-node.js';
import { existsSync, readFileSync } from 'node:fs';
import module from 'node:module';

/** Node strips types by itself, but not below node_modules. */
function load(url, context, nextLoad) {
  if (!url.endsWith('.ts')) return nextLoad(url, context);
  const source = module.stripTypeScriptTypes(readFileSync(new URL(url), 'utf8'));
  return { format: 'module', source, shortCircuit: true };
}

const main = new URL('../src/cli/main.ts', import.meta.url);

if (existsSync(main)) {
  // Node would call that function experimental in the output of every command.
  const printers = process.listeners('warning');
  process.removeAllListeners('warning').on('warning', (warning) => {
    if (!warning.message.startsWith('stripTypeScriptTypes')) for (const print of printers) print(warning);
  });
  module.registerHooks({ load });
  await import(main.href);
} else {
  await import('../dist/cli/main.js');
}
