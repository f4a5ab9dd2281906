/** The HandoverHistory: how the last leaders of one workload ended. Fields are only ever added. */
import { z } from 'zod';
import { MODES } from '../../model/enrolment/settings.ts';
import { dig, type Fields, isFields } from '../../model/json.ts';
import type { Pod } from '../../model/kubernetes.ts';
import { workloadOf } from '../../model/pods.ts';
import { parseTime } from '../../model/time.ts';

export const KEPT_ENDINGS = 5;

/** Names are cut to this. A holder string, and the kind and name in an ownerReference, can be of any length. */
export const MAX_NAME = 253;

const text = z.string().min(1);
const amount = z.number().nonnegative();
const optionalAmount = amount.optional().catch(undefined);

/** The kind and name are those of `workloadOf`. */
const workloadSchema = z.object({ namespace: text, kind: text, name: text });

const endingSchema = z.object({
  /** The same in every replica of the controller. */
  id: text,
  /** When the pod stopped leading. */
  time: text.refine((time) => parseTime(time) !== undefined),
  pod: text,
  /** As `formatLock` spells it. */
  lock: text,
  mode: z.enum(MODES),
  /**
   * `deleted` includes evictions. `crashed` is any other end of the container. `lapsed` means that the lock was lost
   * with no sign that the pod had ended, as when it hangs or its node is lost.
   */
  cause: z.enum(['deleted', 'crashed', 'lapsed']),
  /** From the deletion, or the end of our wait, to the exit, with the app's own preStop. A crash has none. */
  drainSeconds: optionalAmount,
  /** `expiry` means that nobody freed the lock. In `observe` mode it is always that or `app`. */
  freedBy: z.enum(['app', 'hook', 'offer', 'controller', 'expiry']),
  /** The next leader's pod, or its holder string if that names no known pod. Absent if none came. */
  successor: text.optional().catch(undefined),
  /** The gap: from `stoppedAt` until the successor had the lock. */
  leaderlessSeconds: optionalAmount,
  /** How long the pod led on after its deletion, while it waited for a successor. */
  waitedSeconds: optionalAmount,
  /** An estimate, which is 0 unless we freed the lock. */
  savedSeconds: amount.catch(0),
});

const historySchema = z.object({
  workload: workloadSchema,
  /** Of all endings that had a successor, those that are no longer listed too. */
  totals: z
    .object({ handovers: amount.catch(0), savedSeconds: amount.catch(0) })
    .catch({ handovers: 0, savedSeconds: 0 }),
  /** The newest comes first. */
  endings: z
    .array(z.unknown())
    .catch([])
    .transform((all) => all.flatMap((raw) => endingSchema.safeParse(raw).data ?? [])),
});

export type Workload = z.infer<typeof workloadSchema>;
/** The end of one leader. A pod with several locks has one, with the figures of the lock that was taken last. */
export type Ending = z.infer<typeof endingSchema>;
export type HandoverHistory = z.infer<typeof historySchema>;
export type Cause = Ending['cause'];
export type FreedBy = Ending['freedBy'];

export function workloadFor(pod: Pod): Workload {
  const { kind, name } = workloadOf(pod);
  return { namespace: pod.metadata.namespace, kind: kind.slice(0, MAX_NAME), name: name.slice(0, MAX_NAME) };
}

export function workloadKey({ namespace, kind, name }: Workload): string {
  return `${namespace}/${kind}/${name}`;
}

/** Takes a stored object of any version. It leaves out what it cannot read, and is undefined without a workload. */
export function readHistory(object: unknown): HandoverHistory | undefined {
  return historySchema.safeParse(object).data;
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
  const known = history?.endings.find(({ id }) => id === seen.id);
  // A successor can come long after the ending was recorded without one.
  const completes = known !== undefined && known.successor === undefined && seen.successor !== undefined;
  if (ids.includes(seen.id) && !completes) return known ? withDrain(endings, known, seen) : { ending: seen };

  const releasesItself = showsOwnRelease(seen) ?? dig(stored, ['releasesItself']) === true;
  const ending = releasesItself ? againstOwnRelease(seen) : seen;
  const { handovers = 0, savedSeconds = 0 } = history?.totals ?? {};
  const fields = {
    totals: {
      handovers: handovers + Number(ending.successor !== undefined),
      savedSeconds: seconds((savedSeconds + ending.savedSeconds) * 1000),
    },
    releasesItself,
    endings: [ending, ...endings.filter((raw) => !isFields(raw) || raw.id !== seen.id)].slice(
      0,
      KEPT_ENDINGS,
    ),
    counted: [...new Set([ending.id, ...ids])].slice(0, KEPT_IDS),
  };
  return { ending, fields };
}

/** A successor can lead long before the old leader has exited. */
function withDrain(endings: unknown[], known: Ending, { drainSeconds }: Ending): Addition {
  if (known.drainSeconds !== undefined || drainSeconds === undefined) return { ending: known };
  const drained = endings.map((raw) =>
    isFields(raw) && raw.id === known.id ? { ...raw, drainSeconds } : raw,
  );
  return { ending: { ...known, drainSeconds }, fields: { endings: drained } };
}

/** Undefined if the app had no chance to release. */
function showsOwnRelease({ cause, freedBy }: Ending): boolean | undefined {
  return cause !== 'deleted' || freedBy === 'hook' || freedBy === 'offer' ? undefined : freedBy === 'app';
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
