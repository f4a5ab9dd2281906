/** The HandoverHistory: how the last leaders of one workload ended. Fields are only ever added. */
import { type Mode, MODES } from '../../model/enrolment/settings.ts';
import { dig, type Fields, isFields } from '../../model/json.ts';
import { parseTime } from '../../model/time.ts';

export const KEPT_ENDINGS = 5;

export const CAUSES = ['deleted', 'crashed'] as const;
/** `expiry` means that nobody freed the lock. In `observe` mode it is always that or `app`. */
export const FREED_BY = ['app', 'hook', 'offer', 'controller', 'expiry'] as const;

export type Cause = (typeof CAUSES)[number];
export type FreedBy = (typeof FREED_BY)[number];

/** The kind and name are those of `workloadOf`. */
export interface Workload {
  namespace: string;
  kind: string;
  name: string;
}

/** The end of one leader. A pod with several locks has one, with the figures of the lock that was taken last. */
export interface Ending {
  /** The same in every replica of the controller. */
  id: string;
  /** When the pod stopped leading. */
  time: string;
  pod: string;
  /** As `formatLock` spells it. */
  lock: string;
  mode: Mode;
  /** `deleted` includes evictions. `crashed` is any other end of the container. */
  cause: Cause;
  /** From the deletion, or the end of our wait, to the exit, with the app's own preStop. A crash has none. */
  drainSeconds?: number;
  freedBy: FreedBy;
  /** The next leader's pod, or its holder string if that names no known pod. Absent if none came. */
  successor?: string;
  /** From the fence, the release or the exit, whichever came first, until the successor had the lock. */
  leaderlessSeconds?: number;
  /** How long the pod led on after its deletion, while it waited for a successor. */
  waitedSeconds?: number;
  /** An estimate, which is 0 unless we freed the lock. */
  savedSeconds: number;
}

export interface HandoverHistory {
  workload: Workload;
  /** Of all endings that had a successor, those that are no longer listed too. */
  totals: { handovers: number; savedSeconds: number };
  /** The newest comes first. */
  endings: Ending[];
}

export function workloadKey({ namespace, kind, name }: Workload): string {
  return `${namespace}/${kind}/${name}`;
}

/** Takes a stored object of any version. It leaves out what it cannot read, and is undefined without a workload. */
export function readHistory(object: unknown): HandoverHistory | undefined {
  const [namespace, kind, name] = ['namespace', 'kind', 'name'].map((f) =>
    text(dig(object, ['workload', f])),
  );
  if (!namespace || !kind || !name) return undefined;
  const endings = dig(object, ['endings']);
  return {
    workload: { namespace, kind, name },
    totals: {
      handovers: amount(dig(object, ['totals', 'handovers'])) ?? 0,
      savedSeconds: amount(dig(object, ['totals', 'savedSeconds'])) ?? 0,
    },
    endings: Array.isArray(endings) ? endings.flatMap((ending) => readEnding(ending) ?? []) : [],
  };
}

function readEnding(raw: unknown): Ending | undefined {
  if (!isFields(raw)) return undefined;
  const [id, time, pod, lock] = [raw.id, raw.time, raw.pod, raw.lock].map(text);
  const mode = MODES.find((known) => known === raw.mode);
  const cause = CAUSES.find((known) => known === raw.cause);
  const freedBy = FREED_BY.find((known) => known === raw.freedBy);
  if (!id || !time || parseTime(time) === undefined || !pod || !lock) return undefined;
  if (!mode || !cause || !freedBy) return undefined;
  return {
    id,
    time,
    pod,
    lock,
    mode,
    cause,
    drainSeconds: amount(raw.drainSeconds),
    freedBy,
    successor: text(raw.successor),
    leaderlessSeconds: amount(raw.leaderlessSeconds),
    ...(amount(raw.waitedSeconds) ? { waitedSeconds: amount(raw.waitedSeconds) } : {}),
    savedSeconds: amount(raw.savedSeconds) ?? 0,
  };
}

function text(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

function amount(value: unknown): number | undefined {
  return typeof value === 'number' && Number.isFinite(value) && value >= 0 ? value : undefined;
}

/** The ids keep the second replica from counting an ending again, even after it has dropped out of `endings`. */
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
  const ending = releasesItself ? againstOwnRelease(seen) : seen;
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

/** Rounds to 10 ms. A clock that was set back must not give a negative time. */
export function seconds(ms: number): number {
  return Math.max(0, Math.round(ms / 10) / 100);
}

/** The app would have released the lock itself. All that was saved is the time for which it led on, if it waited. */
function againstOwnRelease(ending: Ending): Ending {
  return ending.cause === 'deleted' ? { ...ending, savedSeconds: ending.waitedSeconds ?? 0 } : ending;
}
