/** The lists that only refine the advice. Without one, `status` says less, and a note says why. */
import { type HandoverHistory, readHistory } from '../../outcome/rules/record.ts';
import { type Definition, definitionOf, ROLLING_KINDS, type WorkloadObject } from './rules/workloads.ts';
import type { Api } from '../../kube/api.ts';
import { hasStatus, unless } from '../../kube/errors.ts';
import { HISTORIES, pathOf } from '../../kube/paths.ts';
import { collect } from './lists.ts';

export async function listDefinitions(
  api: Api,
  namespace: string | undefined,
  notes: string[],
): Promise<Definition[]> {
  const lists = await Promise.all(
    ROLLING_KINDS.map((kind) => {
      const path = pathOf({ apiVersion: 'apps/v1', resource: `${kind.toLowerCase()}s` }, { namespace });
      return unless(
        [403],
        collect(api, path, {}, (object: WorkloadObject) => definitionOf(kind, object)),
      );
    }),
  );
  const refused = ROLLING_KINDS.filter((_, i) => !lists[i]).map((kind) => `${kind}s`);
  if (refused.length > 0) {
    notes.push(`You may not list ${refused.join(', ')}, so their labels and strategies are not checked.`);
  }
  return lists.flatMap((list) => list ?? []);
}

export async function listHistories(api: Api, notes: string[]): Promise<HandoverHistory[]> {
  try {
    return await collect(api, pathOf(HISTORIES), {}, readHistory);
  } catch (error) {
    if (!hasStatus(error, 403, 404)) throw error;
    const cause =
      error.status === 403 ? 'You may not list HandoverHistories' : 'This install keeps no HandoverHistories';
    notes.push(`${cause}, so every time is an estimate.`);
    return [];
  }
}
