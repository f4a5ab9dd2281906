/**
 * Builds other people's controllers and installs them in the running lab, with no label of ours.
 * Each works only in the namespace NAME-none-own-work.
 *
 *   test/field/install.ts [--build-only] [NAME]...
 */
import { parseArgs } from 'node:util';
import { cluster } from '../lab/index.ts';
import { labFolder } from '../lab/settings.ts';
import { controllersNamed } from './controllers/index.ts';
import { installCopies, leaderOf, start, stop } from './copy.ts';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { 'build-only': { type: 'boolean' } },
});
const chosen = controllersNamed(positionals);
if (!values['build-only'] && !(await cluster.isUp()))
  throw new Error(
    `No lab runs in ${labFolder()}. Start one with \`npm run lab\` or \`test/lab/cluster up\`.`,
  );

for (const controller of chosen) await controller.build();
if (!values['build-only']) {
  const copies = await Promise.all(chosen.map((controller) => installCopies(controller, ['none'], 'own')));
  await Promise.all(
    copies.flat().map(async (copy) => {
      await stop(copy);
      await start(copy);
      const { metadata } = await leaderOf(copy);
      const { name, version } = copy.controller;
      console.log(`${name} ${version} is led by ${metadata.namespace}/${metadata.name}`);
    }),
  );
}
