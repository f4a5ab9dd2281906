/**
 * The kinds of line in the output, and the conditions and costs that are printed above each command that changes a
 * pod.
 */
import { styleText } from 'node:util';
import { CONTAINER_ANNOTATION } from '../../../model/names.ts';
import { NO_ELECTOR_SIDECAR } from '../../../model/reasons/codes.ts';
import { printable } from '../../text.ts';
import type { Explained, Report } from '../report.ts';

/** Wraps a text, indented below a heading. */
export type Say = (text: string) => string[];

export const heading = (text: string): string => styleText('bold', printable(text));

export const sentence = ({ code, message }: Explained): string => `${message} [${code}]`;

/** Never wrapped, so that it can be pasted. */
export const code = (line: string): string => `    ${styleText('cyan', printable(line))}`;

/** A shell comment, so that it does no harm when it is pasted with the commands around it. */
export const remark = (line: string): string => `    ${styleText('dim', `# ${printable(line)}`)}`;

export const GUESS = 'The holder string does not prove that it is this pod. Confirm that in its log first.';

export const PRE_STOP_CONDITION =
  'Use pre-stop only if the leader acts through the Kubernetes API alone and need not write while it stops, which status cannot see. It drains beside its successor, its API writes get 403, and some libraries end a leader that cannot renew. If in doubt, use after-exit.';

export const CONTAINER_CONDITION = `Beside a single lock in locks, ${CONTAINER_ANNOTATION} must name the only container that acts as leader, and so must name@container. ${NO_ELECTOR_SIDECAR}: its crash would free the lock under that work.`;

export const WAIT_CONDITION =
  'Use wait only if the library is client-go or builds on it, and no other program acts on a Lease that shows no holder.';

export const WAIT_COST =
  'With wait, a shutdown is longer, and so is a rollout or a drain: until a successor asks, and by the whole wait if none does. The grace period grows by as much.';

export function hookCost({ install }: Report): string {
  const drain =
    install.shimDelivery === 'image-volume' ? '' : ', and kubectl drain needs --delete-emptydir-data for it';
  return `The pod gets a preStop hook. It cannot start while the shim's image cannot be pulled${drain}.`;
}
