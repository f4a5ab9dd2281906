import { connect, type ConnectOptions, defaultNamespace } from '../../cluster/client/connect.ts';
import { printableJson, terminalWidth } from '../text.ts';
import { buildReport, type Report } from './report.ts';
import { renderStatus } from './output/terminal.ts';
import { survey } from './read/survey.ts';
import { renderValues } from './output/values.ts';

export interface StatusOptions extends ConnectOptions {
  namespace?: string;
  allNamespaces?: boolean;
  /** In seconds. */
  look?: number;
  output?: 'table' | 'wide' | 'json' | 'values';
}

/** This is just over client-go's usual retry period of 2 s, so most holders renew once in that time. */
const LOOK_SECONDS = 2.5;

/** Also in a pipe, whose end is often a pager or a ticket. */
const USUAL_WIDTH = 120;

export async function status(options: StatusOptions): Promise<void> {
  const report = await readStatus(options);
  if (options.output === 'json') console.log(printableJson(report));
  else if (options.output === 'values') console.log(renderValues(report));
  else if (options.output === 'wide') console.log(renderStatus(report, Infinity, true));
  else console.log(renderStatus(report, Number.isFinite(terminalWidth()) ? terminalWidth() : USUAL_WIDTH));
}

export async function readStatus(options: StatusOptions): Promise<Report> {
  const api = connect(options);
  try {
    // As in kubectl, -A wins over -n.
    const namespace = options.allNamespaces ? undefined : (options.namespace ?? defaultNamespace(api));
    return buildReport(await survey(api, namespace, (options.look ?? LOOK_SECONDS) * 1000), options);
  } finally {
    api.close();
  }
}
