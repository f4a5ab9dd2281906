// Ends the process on a Node that is too old. Old versions must be able to run this file.
import { readFileSync } from 'node:fs';

const { name, engines } = JSON.parse(readFileSync(new URL('../package.json', import.meta.url), 'utf8'));
const needed = Number(engines.node.replace('>=', ''));

if (parseInt(process.versions.node) < needed) {
  console.error(`${name} needs Node ${needed} or later, and this is Node ${process.versions.node}.`);
  process.exit(1);
}
