import { buildReport } from '../../core/status/report.ts';
import { connect, type ConnectOptions, defaultNamespace } from '../../kube/connect.ts';
import { printableJson, terminalWidth } from '../text.ts';
import { type StatusDocument, toDocument } from './document.ts';
import { renderStatus } from './render.ts';
import { survey } from './survey.ts';

export interface StatusOptions extends ConnectOptions {
  namespace?: string;
  allNamespaces?: boolean;
  output?: 'table' | 'json';
}

export async function status(options: StatusOptions): Promise<void> {
  const document = await readStatus(options);
  console.log(options.output === 'json' ? printableJson(document) : renderStatus(document, terminalWidth()));
}

export async function readStatus(options: StatusOptions): Promise<StatusDocument> {
  const api = connect(options);
  try {
    // As in kubectl, -A wins over -n.
    const namespace = options.allNamespaces ? undefined : (options.namespace ?? defaultNamespace(api));
    const found = await survey(api, namespace);
    return toDocument(buildReport(found), { ...options, namespace, setup: found.setup, notes: found.notes });
  } finally {
    api.close();
  }
}
