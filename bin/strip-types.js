// A module hook that runs TypeScript. Node has amaro built in, but does not use it below node_modules.
import { readFileSync } from 'node:fs';
import { transformSync } from 'amaro';

export function load(url, context, nextLoad) {
  if (!url.endsWith('.ts')) return nextLoad(url, context);
  const { code } = transformSync(readFileSync(new URL(url), 'utf8'), { mode: 'strip-only' });
  return { format: 'module', source: code, shortCircuit: true };
}
