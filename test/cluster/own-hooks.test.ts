import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { assertReleasedBeforeSigterm, deletePod, labTest, type Scene, until } from '../lab/index.ts';

const HOOK_MS = 2000;
const HOOK_URL = '/hook?sleep=2s&text=$(POD_NAME)';

const HOOKS = {
  exec: { exec: { command: ['/elector', 'call', HOOK_URL] } },
  httpGet: {
    httpGet: {
      port: 'control',
      path: HOOK_URL,
      httpHeaders: ['a', 'b'].map((value) => ({ name: 'X-Why', value })),
    },
  },
  sleep: { sleep: { seconds: HOOK_MS / 1000 } },
};

/** Stops a leader that has the hook, and tells what the app saw of it. */
async function stop({ deploy, history }: Scene, preStop: object, name: string, mode?: string) {
  const app = await deploy({
    ...{ name, mode, kind: 'Pod', locks: [name], drain: 5 },
    patch: ({ spec }) =>
      Object.assign(spec.containers[0], {
        lifecycle: { preStop },
        ports: [{ name: 'control', containerPort: 8080 }],
      }),
  });
  const { leader } = await app.settled();
  const deleted = Date.now();
  await deletePod(leader);
  const sigterm = await until('SIGTERM', () => history.logged(leader, 'sigterm')[0]);
  assert.ok(sigterm.at - deleted >= HOOK_MS, `SIGTERM did not wait for the hook of ${name}`);

  const calls = history.logged(leader, 'hook').map(({ fields: { url, host, headers } }) => ({
    url,
    host: host.replace(leader.status.podIP, 'POD_IP'),
    headers: { ...headers, 'User-Agent': headers['User-Agent'][0].split('/')[0] },
  }));
  return { leader, calls, hookEnded: history.logged(leader, 'hook-done')[0]?.at ?? deleted + HOOK_MS };
}

describe("an app's own preStop", { concurrency: true }, () => {
  for (const [kind, preStop] of Object.entries(HOOKS)) {
    labTest(`${kind} does what it does without the label, before the fence`, async (scene) => {
      const { history } = scene;
      const [plain, labelled] = await Promise.all([
        stop(scene, preStop, 'plain'),
        stop(scene, preStop, 'labelled', 'pre-stop'),
      ]);
      assert.deepEqual(
        plain.calls.map(({ url }) => url),
        kind === 'sleep' ? [] : [HOOK_URL],
      );
      assert.deepEqual(labelled.calls, plain.calls);

      await assertReleasedBeforeSigterm(history, labelled.leader, 'labelled');
      // Log lines are stamped a little late, and a fence that did not wait would be seconds early.
      assert.ok(
        history.fenced(labelled.leader).at >= labelled.hookEnded - HOOK_MS / 2,
        'The fence rose under the hook',
      );
    });
  }
});
