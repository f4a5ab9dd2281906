import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { hasShimHook, longRunningContainers } from '../../../../src/model/pods.ts';
import { injectManifest } from '../../../../src/cli/inject/inject.ts';
import { SHIM } from '../../inject/pods.ts';
import { workloadFiles } from './workloads.ts';

/** The containers that get the hook, and the warnings. */
const EXPECTED = {
  'address-announcer': ['announcer', 'acts-outside-api'],
  'backup-operator': ['proxy manager', ''],
  'fleet-scheduler': ['', 'no-token outside-credentials'],
  'queue-primary': ['', 'grace-too-short'],
  'report-suite': ['reporter mailer', ''],
  'static-planner': ['', 'static-pod'],
  'volume-driver': ['driver attacher', 'outside-credentials'],
};

const inject = (text: string, election?: string) => injectManifest(text, { shim: SHIM, election });

function hooked(text: string) {
  return parseAllDocuments(text)
    .map((document) => document.toJS()?.spec)
    .map((spec) => spec?.template?.spec ?? spec)
    .flatMap((spec) => (spec?.containers ? longRunningContainers(spec).filter(hasShimHook) : []))
    .map(({ name }) => name);
}

/** The printer empties a line of spaces, leaves one space before a comment, and spaces brackets its own way. Nothing else may change. */
const linesOf = (text: string) =>
  text.split('\n').map((line) =>
    line
      .replace(/^ +$/, '')
      .replace(/(\S) +#/, '$1 #')
      .replace(/[[{].*/, (flow) => flow.replaceAll(' ', '')),
  );

function linesLost(before: string, after: string) {
  const lines = linesOf(before);
  for (const line of linesOf(after)) if (line === lines[0]) lines.shift();
  return lines;
}

test('whole manifests', async (t) => {
  for (const { name, text: input, ours } of workloadFiles) {
    await t.test(name, () => {
      const { text, warnings } = inject(input, 'pre-stop');
      const reasons = warnings.map(({ message }) => /\[([a-z-]+)\]$/.exec(message)?.[1]);
      if (ours) assert.deepEqual([hooked(text).join(' '), reasons.join(' ')], EXPECTED[name]);
      assert.deepEqual(linesLost(input, text), []);
      assert.equal(inject(text).text, text);
      assert.equal(inject(input).text, input);
    });
  }
});
