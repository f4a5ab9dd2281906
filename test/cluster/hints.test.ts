/** What the author of a misplaced or mistyped key is told, by the real API server. */
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { readSettings } from '../../src/model/enrolment/settings.ts';
import { readWait } from '../../src/inject/rules/wait.ts';
import { explain } from '../../src/model/reasons/index.ts';
import { api, labTest, open, path, until } from '../lab/index.ts';
import { FOREIGN_KEYS, MISTAKES, VALID } from '../unit/model/enrolment/mistakes.ts';

const LABEL = 'lease-handoff.io/election';
const WAIT = 'lease-handoff.io/wait';
const ON_CRASH = 'lease-handoff.io/on-crash';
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
    'an unknown key is named once, on a workload, a new pod and a changed pod',
    async ({ namespace }) => {
      const pods = path('pods', namespace);
      const workload = ({ labels, annotations }: any) =>
        warningsOf('POST', path('deployments', namespace), {
          metadata: { name: 'web' },
          spec: {
            selector: { matchLabels: { app: 'web' } },
            template: { metadata: { labels: { app: 'web', ...labels }, annotations }, spec },
          },
        });
      const told = async (metadata: object) => [
        await workload(metadata),
        await warningsOf('POST', pods, { metadata: { name: 'new', ...metadata }, spec }),
        await warningsOf('PATCH', path('pods', namespace, 'web'), { metadata }),
      ];
      const gated = { ...spec, schedulingGates: [{ name: 'test' }] };
      await until('the pod to be admitted', () =>
        api.create({ apiVersion: 'v1', kind: 'Pod', metadata: { namespace, name: 'web' }, spec: gated }),
      );

      for (const [metadata, detail] of MISTAKES) {
        const warnings = [explain({ reason: 'invalid-annotation', detail })];
        const onPods = metadata.labels?.[LABEL] ? warnings : [];
        assert.deepEqual(await told(metadata), [warnings, onPods, onPods]);
      }
      const foreign = Object.fromEntries(FOREIGN_KEYS.map((key) => [key, 'a']));
      for (const metadata of [
        VALID,
        { labels: { ...foreign, [LABEL]: 'after-exit' }, annotations: foreign },
        { labels: { [LABEL]: 'disabled' }, annotations: { 'lease-handoff.io/onCrash': 'keep' } },
      ]) {
        assert.deepEqual(await told(metadata), [[], [], []]);
      }

      const noUnit = { labels: { [LABEL]: 'after-exit' }, annotations: { [WAIT]: '45' } };
      const asked = [explain((readWait(noUnit) as any).finding)];
      assert.deepEqual((await told(noUnit)).slice(0, 2), [asked, asked]);
    },
  );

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
        assert.deepEqual(await apply({ annotations: { [ON_CRASH]: 'keep' } }, labels), [
          explain({ reason: 'annotation-misplaced', detail: ON_CRASH }),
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
