import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { Document, parse, parseDocument, visit } from 'yaml';
import { planInjection } from '../../../../src/inject/rules/plan.ts';
import { injectManifest } from '../../../../src/cli/inject/inject.ts';
import { ManifestError } from '../../../../src/cli/inject/problem.ts';
import { anyPod } from '../../inject/arbitrary.ts';
import { patched, SHIM } from '../../inject/pods.ts';

const shim = { ...SHIM, pullSecrets: ['ours'] };

/** Makes equal parts one object, which the printer writes as an anchor and its aliases. */
function shared(value: object) {
  const seen = new Map<string, unknown>();
  return JSON.parse(JSON.stringify(value), (_, part) => {
    const key = JSON.stringify(part);
    if (!seen.has(key)) seen.set(key, part);
    return seen.get(key);
  });
}

const anyYaml = fc
  .record({
    indent: fc.constantFrom(2, 3, 4),
    indentSeq: fc.boolean(),
    aliases: fc.boolean(),
    dice: fc.array(fc.nat(11), { minLength: 23, maxLength: 23 }),
  })
  .map(({ aliases, dice, ...options }) => (object: object) => {
    const document = new Document(aliases ? shared(object) : object, { compat: 'yaml-1.1' });
    let count = 0;
    visit(document, {
      Collection(_, node) {
        const roll = dice[count++ % dice.length];
        if (roll === 0) node.flow = true;
        if (roll === 1) node.commentBefore = ` note ${count}.`;
        if (roll === 2) node.comment = ` note ${count}.`;
      },
    });
    return document.toString(options);
  });
const anyJson = fc
  .constantFrom('', '  ', '\t')
  .map((step) => (object: object) => JSON.stringify(object, null, step));

test("in any style, the output means what the webhook's patch gives, and keeps every comment", async () => {
  await fc.assert(
    fc.property(anyPod, fc.oneof(anyYaml, anyYaml, anyYaml, anyJson), fc.context(), (pod, print, context) => {
      const object = { apiVersion: 'v1', kind: 'Pod', ...pod };
      const input = print(object);
      // The printer sometimes misplaces a comment.
      fc.pre(parseDocument(input).errors.length === 0);
      context.log(input);
      const { text } = injectManifest(input, { shim });
      const expected = patched(object, planInjection(pod, { shim, offline: true }).patch);
      assert.deepEqual(input.startsWith('{"') ? JSON.parse(text) : parse(text, { version: '1.1' }), expected);
      assert.deepEqual(text.match(/# note \d+/g), input.match(/# note \d+/g));
      assert.equal(injectManifest(text, { shim }).text, text);
    }),
    { seed: 1, numRuns: 250 },
  );
});

test('a damaged file gives a stable result, or an error with one of its lines', async () => {
  const folder = join(import.meta.dirname, 'testdata');
  const samples = readdirSync(folder).map((name) => readFileSync(join(folder, name), 'utf8'));
  const scraps = [
    '',
    ' ',
    '\n',
    '\r',
    '\t',
    ': ',
    '- ',
    '? ',
    '&a ',
    '*a',
    '<<: ',
    '!!int ',
    '|',
    '---\n',
    ...'"\'#,[]{}~0',
  ];
  const damage = fc.tuple(fc.nat(), fc.nat(12), fc.constantFrom(...scraps));
  const options = { shim, election: 'pre-stop' };
  let accepted = 0;
  await fc.assert(
    fc.property(
      fc.constantFrom(...samples),
      fc.array(fc.noBias(damage), { minLength: 1, maxLength: 2 }),
      (sample, edits) => {
        const input = edits.reduce(
          (text, [at, cut, scrap]) =>
            text.slice(0, at % text.length) + scrap + text.slice((at % text.length) + cut),
          sample,
        );
        let text;
        try {
          ({ text } = injectManifest(input, options));
        } catch (error) {
          if (!(error instanceof ManifestError)) throw error;
          return assert.ok(error.line >= 1 && error.line <= input.split('\n').length);
        }
        assert.equal(injectManifest(text, options).text, text);
        accepted++;
      },
    ),
    { seed: 1, numRuns: 600 },
  );
  assert.ok(accepted > 50, `only ${accepted} files were accepted`);
});
