/** Runs the commands of "Turn it off: For one workload" in docs/runbooks.md. */
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from 'node:test';
import { cluster, deletePod, labTest, ROOT, until } from '../lab/index.ts';

const commands = readFileSync(join(ROOT, 'docs/runbooks.md'), 'utf8')
  .split(/^### /m)
  .find((text) => text.startsWith('For one workload'))!
  .match(/(?<=```sh\n).*?(?=```)/gs)!
  .join('');

async function assertTurnsOff({ deploy, history, namespace }, mode) {
  const patch = ({ spec }) => void (spec.terminationGracePeriodSeconds = 300);
  const web = await deploy({ mode, replicas: 1, drain: 290, patch });
  const draining = await web.leader();
  await web.stamped(draining);
  await deletePod(draining);
  const leader = await web.successor(draining);
  assert.equal((await web.stamped(leader)).spec.release, 'before-stop');
  assert.ok(history.fenceEntry(draining));

  await cluster.run(['bash', '-ec', commands.replaceAll('NAMESPACE', namespace).replaceAll('NAME', 'web')]);
  await until('SIGTERM', () => history.logged(leader, 'sigterm')[0]);
  const written = history.writes().length;
  await until('the leader to write as it drains', () => history.writes().length > written + 5);

  await history.catchUp('fences');
  assert.equal(history.fenced(leader), undefined);
  assert.equal(history.releases().length, 1);
  assert.ok(history.pod(draining) && history.fenceEntry(draining), 'The pod that drains is no longer fenced');
  await history.assertOneWriter();
  const [next] = await web.ready();
  assert.equal(next.spec.initContainers, undefined);
}

describe('turning it off fences nobody, and leaves a fenced pod fenced', { concurrency: true }, () => {
  labTest('for a labelled workload', (scene) => assertTurnsOff(scene, 'pre-stop'));
  labTest('for one that a target enrols', { namespace: 'turned-off' }, (scene) => assertTurnsOff(scene));
});
