/**
 * Builds other people's controllers and installs them in the running lab, with no label of ours.
 *
 *   test/field/install.ts [--build-only] [NAME]...
 */
import { parseArgs } from 'node:util';
import { cluster } from '../lab/index.ts';
import { labFolder } from '../lab/settings.ts';
import { leaderOf } from './controller.ts';
import { controllersNamed } from './controllers/index.ts';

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
  await Promise.all(
    chosen.map(async (controller) => {
      await controller.install();
      const { metadata } = await leaderOf(controller);
      console.log(
        `${controller.name} ${controller.version} is led by ${metadata.namespace}/${metadata.name}`,
      );
    }),
  );
}
