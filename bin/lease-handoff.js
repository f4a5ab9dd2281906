#!/usr/bin/env node
// Runs the compiled CLI in a release's package, and the source in an install from git or from a clone.
//
// Such an install cannot compile it. If a git dependency has a script named build, prepare, prepack, install,
// preinstall or postinstall, npm runs a second install in the clone. That one inherits --global, and replaces the
// package with a link to the clone, which npm then deletes. So those scripts must be absent or empty.
import { existsSync } from 'node:fs';
import module from 'node:module';

const source = new URL('../src/cli/main.ts', import.meta.url);

if (existsSync(source)) {
  const hooks = new URL('strip-types.js', import.meta.url);
  // Node 20 has only the older of the two.
  if (module.registerHooks) module.registerHooks(await import(hooks.href));
  else module.register(hooks);
  await import(source.href);
} else {
  await import('../dist/cli/main.js');
}
