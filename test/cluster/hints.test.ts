/** What the author of a misplaced or mistyped label is told, by the real API server. */
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { readSettings } from '../../src/enrolment/rules/settings.ts';
import { explain } from '../../src/objects/reasons/index.ts';
import { api, labTest, open, path, until } from '../lab/index.ts';

const LABEL = 'lease-handoff.io/election';
const WAIT = 'lease-handoff.io/wait';
const spec = { containers: [{ name: 'app', image: 'none' }] };

/** The warnings of a dry run that was admitted, without the words that the API server puts before them. */
async function warningsOf(method: string, url: string, body: object): Promise<string[]> {
  const headers = method === 'PATCH' ? { 'content-type': 'application/merge-patch+json' } : undefined;
  const response = (await open(method, `${url}?dryRun=All`, { body, headers })).resume();
  return (response.headersDistinct.warning ?? []).map((line) =>
    JSON.parse(line.replace('299 - ', '')).replace(/^(Validation failed .*?': |lease-handoff: )/, ''),
  );
}

const mistyped = (value: string) => [explain((readSettings({ labels: { [LABEL]: value } }) as any).finding)];

describe('hints', { concurrency: true }, () => {
  labTest(
    'a workload with a misplaced or mistyped label is admitted with a warning',
    async ({ namespace }) => {
      for (const resource of ['deployments', 'statefulsets', 'daemonsets']) {
        const apply = (own: object, labels = {}) =>
          warningsOf('POST', path(resource, namespace), {
            metadata: { name: 'web', ...own },
            spec: {
              selector: { matchLabels: { app: 'web' } },
              template: { metadata: { labels: { app: 'web', ...labels } }, spec },
            },
          });
        const labels = { [LABEL]: 'pre-stop' };
        const misplaced = [explain({ reason: 'label-misplaced' })];
        assert.deepEqual(await apply({ labels }), misplaced);
        assert.deepEqual(await apply({ labels: { [LABEL]: 'disabled' } }, labels), misplaced);
        assert.deepEqual(await apply({ annotations: { [WAIT]: '9s' } }, labels), [
          explain({ reason: 'wait-misplaced' }),
        ]);
        for (const value of ['preStop', 'after_exit', 'obsreve', 'off', 'true', '']) {
          assert.deepEqual(await apply({}, { [LABEL]: value }), mistyped(value));
        }
        assert.deepEqual(
          [await apply({}), await apply({}, labels), await apply({ labels }, labels)],
          [[], [], []],
        );
      }
    },
  );

  labTest(
    'a pod with a mistyped mode is told the nearest, when created and when relabelled',
    async (scene) => {
      const { namespace } = scene;
      // The gate keeps it from being scheduled.
      const body = {
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { namespace, name: 'web', labels: { [LABEL]: 'prestop' } },
        spec: { ...spec, schedulingGates: [{ name: 'test' }] },
      };
      const warnings = await until('the pod to be admitted', () =>
        warningsOf('POST', path('pods', namespace), body),
      );
      assert.deepEqual(warnings, mistyped('prestop'));
      assert.match(warnings.join(), /did you mean pre-stop\?/);

      await api.create(body);
      const label = (value: string | null) =>
        warningsOf('PATCH', path('pods', namespace, 'web'), { metadata: { labels: { [LABEL]: value } } });
      assert.deepEqual(await label('disable'), mistyped('disable'));
      assert.deepEqual([await label('disabled'), await label(null)], [[], []]);
    },
  );
});
