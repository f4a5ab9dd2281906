/** Enrols a controller as a user would: by running what `lease-handoff status` prints. */
import assert from 'node:assert/strict';
import { api, cluster, product, type Json } from '../lab/index.ts';
import { deploymentPath, leaderOf, type Controller } from './controller.ts';

const PREFIX = 'lease-handoff.io/';

/** Our labels and annotations on the controller's pod template. */
async function settingsOf(controller: Controller): Promise<Record<'labels' | 'annotations', string[][]>> {
  const { labels = {}, annotations = {} } = (await api.get(deploymentPath(controller))).spec.template
    .metadata;
  const ours = (map: Json): string[][] =>
    Object.entries<string>(map).filter(([key]) => key.startsWith(PREFIX));
  return { labels: ours(labels), annotations: ours(annotations) };
}

/** The commands that `status` gives for the Deployment: where to start, and then what would gain more. */
export async function adviceFor({ namespace, deployment }: Controller): Promise<string[]> {
  const printed = await product.cli(['status', '--namespace', namespace]);
  const commands = printed
    .split('\n')
    .filter((line) => /^\s+kubectl /.test(line) && line.includes(` deployment/${deployment} `));
  assert.ok(commands.length > 0, `status gives no command for ${deployment}:\n${printed}`);
  return commands;
}

/** Runs one of those commands as it stands. Gives the settings that it made, in short. */
export async function takeAdvice(controller: Controller, command: string): Promise<string> {
  const { namespace } = controller;
  await cluster.run(['sh', '-c', command]);

  const leader = await leaderOf(controller);
  const { locks } = JSON.parse(await product.cli(['status', '--namespace', namespace, '--output', 'json']));
  const lock = locks.find(({ pod }: Json) => pod?.name === leader.metadata.name);
  assert.ok(lock?.covered, `After ${command.trim()}, status says: ${JSON.stringify(lock ?? locks)}`);

  const { labels, annotations } = await settingsOf(controller);
  return [...labels, ...annotations]
    .map(([key = '', value]) =>
      key === `${PREFIX}election` ? value : `${key.slice(PREFIX.length)}: ${value}`,
    )
    .join(', ');
}

/** An upgrade of a chart keeps what a patch has added, so a lab that is used again needs this. */
export async function dropAdvice(controller: Controller): Promise<void> {
  const removals = Object.entries(await settingsOf(controller)).flatMap(([field, entries]) =>
    entries.map(([key = '']) => ({
      op: 'remove',
      path: `/spec/template/metadata/${field}/${key.replace('/', '~1')}`,
    })),
  );
  if (removals.length > 0) await api.patch(deploymentPath(controller), removals);
}
