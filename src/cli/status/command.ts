import { buildReport } from './rules/report.ts';
import { connect, type ConnectOptions, defaultNamespace } from '../../kube/connect.ts';
import { printableJson, terminalWidth } from '../text.ts';
import { type StatusDocument, toDocument } from './document.ts';
import { renderStatus } from './render.ts';
import { DEFAULT_LOOK_MS } from './renewals.ts';
import type { RivalSearch } from './rivals.ts';
import { survey } from './survey.ts';
import { renderValues } from './values.ts';

export interface StatusOptions extends ConnectOptions {
  namespace?: string;
  allNamespaces?: boolean;
  /** In seconds. */
  look?: number;
  output?: 'table' | 'json' | 'values';
}

export async function status(options: StatusOptions, search: RivalSearch): Promise<void> {
  const document = await readStatus(options, search);
  if (options.output === 'json') console.log(printableJson(document));
  else if (options.output === 'values') console.log(renderValues(document));
  else console.log(renderStatus(document, terminalWidth()));
}

export async function readStatus(options: StatusOptions, search: RivalSearch): Promise<StatusDocument> {
  const api = connect(options);
  try {
    // As in kubectl, -A wins over -n.
    const namespace = options.allNamespaces ? undefined : (options.namespace ?? defaultNamespace(api));
    const lookMs = options.look === undefined ? DEFAULT_LOOK_MS : options.look * 1000;
    const found = await survey(api, { namespace, lookMs, search });
    return toDocument(buildReport(found), { ...options, namespace, setup: found.setup, notes: found.notes });
  } finally {
    api.close();
  }
}
