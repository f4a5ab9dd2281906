/** What the API server's audit log says about one controller. These functions are pure. */
import { FENCE_POLICY } from '../lab/product.ts';
import type { Json } from '../lab/settings.ts';

/** A pod's write. It took effect between its two times, in milliseconds. */
export interface Write {
  pod: string;
  received: number;
  answered: number;
  object: Json;
  /** The client went away before the answer, as a process does that ends. The write may have been stored. */
  abandoned?: boolean;
}

/** A piece of work. It was lost if it has no `finished`. */
export interface Piece {
  name: string;
  asked: number;
  /** When the cluster last showed it as not finished. */
  waiting?: number;
  finished?: number;
}

/** These change nothing that a controller is in charge of, and the fence lets them pass. */
const HARMLESS = ['events', 'tokenreviews', 'subjectaccessreviews', 'selfsubjectaccessreviews'];

const ABANDONED = 504;

const FENCE_REFUSAL = `ValidatingAdmissionPolicy '${FENCE_POLICY}'`;

/** The controller proves the fence by a write with the pod's UID. */
const uidOf = ({ user, impersonatedUser = user }: Json): string | undefined =>
  impersonatedUser.extra?.['authentication.kubernetes.io/pod-uid']?.[0];

/**
 * The writes of a service account's pods that may have been stored, oldest first. An abandoned one was not, if the fence
 * had already refused its pod: the log shows that the client left, and not the refusal that was on its way.
 */
export function writesOf(events: Json[], username: string): Write[] {
  const refusals = events.filter(({ responseStatus }) => responseStatus?.message?.includes(FENCE_REFUSAL));
  const isBehindFence = (event: Json): boolean =>
    refusals.some(
      (refusal) =>
        uidOf(refusal) === uidOf(event) &&
        Date.parse(refusal.stageTimestamp) < Date.parse(event.requestReceivedTimestamp),
    );
  return events
    .filter(({ user }) => user.username === username)
    .filter(
      (event) =>
        event.responseStatus?.code < 300 ||
        (event.responseStatus?.code === ABANDONED && !isBehindFence(event)),
    )
    .filter(
      ({ requestURI, objectRef }) =>
        !/[?&]dryRun=/.test(requestURI) && !HARMLESS.includes(objectRef.resource),
    )
    .map((event) => ({
      pod: event.user.extra['authentication.kubernetes.io/pod-name'][0],
      received: Date.parse(event.requestReceivedTimestamp),
      answered: Date.parse(event.stageTimestamp),
      object: event.objectRef,
      abandoned: event.responseStatus.code === ABANDONED,
    }))
    .sort((a, b) => a.received - b.received);
}

/** The work of pods that did not lead: they had never written the lock, or another pod had written it since. */
export function writesOutOfTurn(
  writes: Write[],
  { lease, unledResources = [] }: { lease: { namespace: string; name: string }; unledResources?: string[] },
): Write[] {
  const isLock = ({ object }: Write): boolean =>
    object.resource === 'leases' && object.namespace === lease.namespace && object.name === lease.name;
  const locks = writes.filter((write) => isLock(write) && !write.abandoned);
  const isInTurn = ({ pod, received }: Write): boolean => {
    const own = locks.findLast((lock) => lock.pod === pod && lock.received < received);
    if (!own) return false;
    // A successor's request can be held while the old leader works, so a turn begins only with the answer.
    return !locks.some(
      (lock) => lock.pod !== pod && own.answered < lock.answered && lock.answered < received,
    );
  };
  return writes.filter(
    (write) => !isLock(write) && !unledResources.includes(write.object.resource) && !isInTurn(write),
  );
}

/** The longest time in which some piece was waiting and none was finished, in seconds. */
export function longestStandstill(pieces: Piece[]): number {
  const ends = pieces.flatMap(({ finished }) => finished ?? []).sort((a, b) => a - b);
  const stretches = ends.map((end, index) => {
    const previous = ends[index - 1] ?? -Infinity;
    // A lost piece counts as waiting until the work goes on.
    const waiting = pieces.filter(({ asked, finished }) => (finished ?? asked) > previous);
    return end - Math.max(previous, Math.min(end, ...waiting.map(({ asked }) => asked)));
  });
  return Math.max(0, ...stretches) / 1000;
}
