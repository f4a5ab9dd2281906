import { buildReport } from './rules/report.ts';
import { connect, type ConnectOptions, defaultNamespace } from '../../cluster/client/connect.ts';
import { printableJson, terminalWidth } from '../text.ts';
import { type StatusDocument, toDocument } from './output/document.ts';
import { renderStatus } from './output/terminal.ts';
import { DEFAULT_LOOK_MS } from './read/renewals.ts';
import { survey } from './read/survey.ts';
import { renderValues } from './output/values.ts';

export interface StatusOptions extends ConnectOptions {
  namespace?: string;
  allNamespaces?: boolean;
  /** In seconds. */
  look?: number;
  output?: 'table' | 'json' | 'values';
}

export async function status(options: StatusOptions): Promise<void> {
  const document = await readStatus(options);
  if (options.output === 'json') console.log(printableJson(document));
  else if (options.output === 'values') console.log(renderValues(document));
  else console.log(renderStatus(document, terminalWidth()));
}

export async function readStatus(options: StatusOptions): Promise<StatusDocument> {
  const api = connect(options);
  try {
    // As in kubectl, -A wins over -n.
    const namespace = options.allNamespaces ? undefined : (options.namespace ?? defaultNamespace(api));
    const lookMs = options.look === undefined ? DEFAULT_LOOK_MS : options.look * 1000;
    const found = await survey(api, { namespace, lookMs });
    return toDocument(buildReport(found), { ...options, namespace, setup: found.setup, notes: found.notes });
  } finally {
    api.close();
  }
}
