/** What an ending changes in a stored HandoverHistory. */
import { dig, type Fields, isFields } from '../../objects/json.ts';
import { seconds } from './departure.ts';
import { type Ending, KEPT_ENDINGS, readHistory } from './record.ts';

/** More than the endings that are kept, since many pods of a workload can end before both replicas have written. */
const KEPT_IDS = 50;

export interface Addition {
  /** As it is stored, which may be as the other replica saw it. */
  ending: Ending;
  /** Absent if the history has all of it already. */
  fields?: Fields;
}

/** `stored` is the raw object, if there is one, so that what a later release wrote is passed through. */
export function additionTo(stored: unknown, seen: Ending): Addition {
  const history = readHistory(stored);
  const [endings, ids] = [listAt(stored, 'endings'), listAt(stored, 'counted')];
  if (ids.includes(seen.id)) {
    const known = history?.endings.find(({ id }) => id === seen.id);
    const { drainSeconds } = seen;
    // A successor can lead long before the old leader has exited.
    if (!known || known.drainSeconds !== undefined || drainSeconds === undefined)
      return { ending: known ?? seen };
    const drained = endings.map((raw) =>
      isFields(raw) && raw.id === seen.id ? { ...raw, drainSeconds } : raw,
    );
    return { ending: { ...known, drainSeconds }, fields: { endings: drained } };
  }

  const releasesItself = showsOwnRelease(seen) ?? dig(stored, ['releasesItself']) === true;
  // We only came before the app's own release, so the lock would not have had to expire.
  const ending = releasesItself && seen.cause === 'deleted' ? { ...seen, savedSeconds: 0 } : seen;
  const { handovers = 0, savedSeconds = 0 } = history?.totals ?? {};
  const fields = {
    totals: {
      handovers: handovers + Number(ending.successor !== undefined),
      savedSeconds: seconds((savedSeconds + ending.savedSeconds) * 1000),
    },
    releasesItself,
    endings: [ending, ...endings].slice(0, KEPT_ENDINGS),
    counted: [ending.id, ...ids].slice(0, KEPT_IDS),
  };
  return { ending, fields };
}

/** Undefined if the app had no chance to release. */
function showsOwnRelease({ cause, freedBy }: Ending): boolean | undefined {
  return cause === 'crashed' || freedBy === 'hook' || freedBy === 'offer' ? undefined : freedBy === 'app';
}

function listAt(stored: unknown, field: string): unknown[] {
  const list = dig(stored, [field]);
  return Array.isArray(list) ? list : [];
}
