/** Writes the chart's files that come from the source. With --check it writes nothing, and fails if one is out of date. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { Document, visit } from 'yaml';
import { z } from 'zod';
import { INSTALL_ROLES, WAKE_VERBS } from '../src/model/config/roles.ts';
import { OUR_KEYS, POD_KEYS } from '../src/model/enrolment/keys.ts';
import { MODE_LOOKALIKES } from '../src/model/enrolment/nearest-mode.ts';
import { valuesSchema } from './values.ts';

const CHART = join(import.meta.dirname, 'chart');

const notice = (source: string): string => `Generated from ${source} by \`npm run manifests\`. Do not edit.`;

async function schema(): Promise<string> {
  const rules = z.toJSONSchema(valuesSchema, { target: 'draft-7', io: 'input' });
  const text = JSON.stringify({ $comment: notice('manifests/values.ts'), ...rules });
  return format(text, { ...(await resolveConfig(CHART)), parser: 'json' });
}

/** A template that gives the table as YAML, with a line for each row. */
function table(name: string, rows: readonly object[]): string {
  const document = new Document(rows, { aliasDuplicateObjects: false });
  visit(document, {
    Collection(key, node) {
      const isRow = typeof key === 'number';
      if (isRow && !node.has('rules')) node.flow = true;
    },
  });
  // Helm's parser refuses some bare strings, such as one with a question mark.
  const text = document.toString({
    lineWidth: 0,
    defaultStringType: 'QUOTE_DOUBLE',
    defaultKeyType: 'PLAIN',
  });
  return template(name, text.trim());
}

function template(name: string, text: string): string {
  return `{{- define "lease-handoff.${name}" -}}\n${text}\n{{- end }}\n`;
}

const files = {
  'values.schema.json': await schema(),
  'templates/_generated.tpl': [
    `{{/* ${notice('src/model')} */}}\n`,
    table('roles', INSTALL_ROLES),
    template('wakeVerbs', JSON.stringify(WAKE_VERBS)),
    table('podKeys', POD_KEYS),
    template('ourKeys', OUR_KEYS),
    table('modeLookalikes', MODE_LOOKALIKES),
  ].join('\n'),
};

for (const [name, text] of Object.entries(files)) {
  const file = join(CHART, name);
  if (!process.argv.includes('--check')) {
    writeFileSync(file, text);
  } else if (readFileSync(file, 'utf8') !== text) {
    console.error(`manifests/chart/${name} is out of date: run 'npm run manifests'`);
    process.exitCode = 1;
  }
}
