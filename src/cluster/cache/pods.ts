import { isDeepStrictEqual } from 'node:util';
import { settingsFor, isDecidedByLabel, type Target } from '../../model/enrolment/enrol.ts';
import type { Settings } from '../../model/enrolment/settings.ts';
import { historiesOf, withReportedEnds } from '../../model/container-runs.ts';
import type { EnrolledPod } from '../../model/enrolment/enrolled-pod.ts';
import { namesInHolder, namesOfPod } from '../../model/locks/identity.ts';
import { isNewer, type Lock } from '../../model/locks/lock.ts';
import type { Pod } from '../../model/kubernetes.ts';
import { NameIndex } from './name-index.ts';
import { withShared } from './shared.ts';
import { type SlimPod, slimPod } from './slim-pod.ts';
import { monotonicNow } from '../client/clock.ts';
import { REMEMBER_POD_MS } from '../../model/timings.ts';

/** A deletion that the webhook saw may yet be refused. After this time it must not be taken for a later deletion. */
const REMOVAL_MS = 5000;

/** A pod that is gone is kept up to this long while it holds a lock, which is freed only once that has expired. */
const REMEMBER_HOLDER_MS = 10 * 60_000;
const RECHECK_HOLDER_MS = 10_000;

interface Options {
  /** Draws from the whole pod what a layer above needs of it. */
  alsoKeep?: (pod: Pod) => object;
  /** Whether a lock still has a holder and the stamp of the pod with this UID. */
  holdsLock?: (uid: string) => boolean;
}

export interface KnownPod extends EnrolledPod {
  pod: SlimPod;
}

/** The enrolled pods, and those that were a moment ago. Several watches may show the same pod. */
export class PodCache {
  readonly #pods = new Map<string, KnownPod>();
  /** Every pod that a watch shows, enrolled or not: its newest state, and how many watches show it. */
  readonly #watched = new Map<string, { pod: SlimPod; watches: number }>();
  readonly #byName = new NameIndex();
  readonly #byNamespace = new NameIndex();
  readonly #byLockNamespace = new NameIndex();
  readonly #onChange: (pod: Pod) => void;
  readonly #holdsLock: Options['holdsLock'];
  #targets: Target[];
  #earlierTargets: Target[] | undefined;

  /** What a watch keeps of a pod. */
  readonly slim: (pod: Pod) => SlimPod;

  constructor(targets: Target[], onChange: (pod: Pod) => void, { alsoKeep, holdsLock }: Options = {}) {
    this.#holdsLock = holdsLock;
    this.slim = (pod) => compact({ ...withShared(alsoKeep?.(pod) ?? {}), ...slimPod(pod) });
    this.#targets = targets;
    this.#onChange = onChange;
  }

  get(uid: string): KnownPod | undefined {
    return this.#pods.get(uid);
  }

  all(): KnownPod[] {
    return [...this.#pods.values()];
  }

  /** The pods that this holder string could have been built from. */
  namesakes(holder: string): KnownPod[] {
    return this.#find(this.#byName, namesInHolder(holder));
  }

  /** The pods that the lock's stamp or holder string points to. */
  pointedToBy({ holder, stamp }: Lock): KnownPod[] {
    const stamped = stamp && this.#pods.get(stamp.writer);
    return [...new Set([...(stamped ? [stamped] : []), ...this.namesakes(holder)])];
  }

  inNamespace(namespace: string): KnownPod[] {
    return this.#find(this.#byNamespace, [namespace]);
  }

  /** The pods whose `locks` name something in this namespace. */
  withLocksIn(namespace: string): KnownPod[] {
    return this.#find(this.#byLockNamespace, [namespace]);
  }

  #find(index: NameIndex, names: string[]): KnownPod[] {
    return index.find(names).flatMap((uid) => this.#pods.get(uid) ?? []);
  }

  /** Takes one watch's change. */
  accept(before: SlimPod | undefined, after: SlimPod | undefined, last?: SlimPod): void {
    const shown = after ?? last ?? before;
    if (!shown) return;
    const { uid } = shown.metadata;
    const { pod, watches } = this.#count(shown, Number(!!after) - Number(!!before));
    const next = this.updated(this.#pods.get(uid), pod);
    const goneAt = watches > 0 ? undefined : monotonicNow();
    this.#store(uid, next && { ...next, goneAt });
    if (goneAt !== undefined) setTimeout(() => this.#forget(uid, goneAt), REMEMBER_POD_MS).unref();
    this.#onChange(pod);
  }

  /** One watch no longer passes on a pod that still exists. It must not look gone, since that may free its locks. */
  drop(pod: SlimPod): void {
    if (this.#count(pod, -1).watches > 0) return;
    this.#store(pod.metadata.uid, undefined);
    this.#onChange(pod);
  }

  /** `change` is 1 if the pod enters a watch, and -1 if it leaves one. */
  #count(shown: SlimPod, change: number): { pod: SlimPod; watches: number } {
    const { uid } = shown.metadata;
    const watched = this.#watched.get(uid);
    const watches = (watched?.watches ?? 0) + change;
    const held = (watched ?? this.#pods.get(uid))?.pod;
    // A pod whose labels stop matching leaves a watch with its old labels but its new resourceVersion. So while another
    // watch still shows the pod, that one's state is kept.
    const pod =
      held && (isNewer(held.metadata, shown.metadata) || (change < 0 && watches > 0)) ? held : shown;
    if (watches > 0) this.#watched.set(uid, { pod, watches });
    else this.#watched.delete(uid);
    return { pod, watches };
  }

  /** The entry that this state of the pod would give, without storing it. Undefined if the pod is not enrolled. */
  updated(known: KnownPod | undefined, shown: SlimPod): KnownPod | undefined {
    const settings = this.#settingsOf(shown);
    if (!settings) return undefined;
    const pod = withReportedEnds(shown, known?.pod);
    const sameRuns = known && isDeepStrictEqual(historiesOf(known.pod), historiesOf(pod));
    return {
      pod,
      settings,
      renewalsAtRemoval: known?.renewalsAtRemoval,
      runsChangedAt: sameRuns ? known.runsChangedAt : monotonicNow(),
    };
  }

  /** Pass `earlier` until all watches of `targets` have listed. Until then no pod is newly enrolled or leaves `observe`. */
  retarget(targets: Target[], earlier?: Target[]): void {
    [this.#targets, this.#earlierTargets] = [targets, earlier];
    const changed = [...new Set([...this.#pods.keys(), ...this.#watched.keys()])].flatMap((uid) => {
      const known = this.#pods.get(uid);
      const pod = known?.pod ?? this.#watched.get(uid)?.pod;
      const next = pod && this.updated(known, pod);
      if (!pod || next?.settings === known?.settings || isDecidedByLabel(pod)) return [];
      this.#store(uid, next && { ...next, goneAt: known?.goneAt });
      return [pod];
    });
    for (const pod of changed) this.#onChange(pod);
  }

  #settingsOf(pod: Pod): Settings | undefined {
    const settings = settingsFor(pod, this.#targets);
    const earlier = this.#earlierTargets ? settingsFor(pod, this.#earlierTargets) : settings;
    if (!settings || !earlier) return undefined;
    return earlier.mode === 'observe' ? earlier : settings;
  }

  noteRemoval(uid: string, renewalsAtRemoval: EnrolledPod['renewalsAtRemoval']): void {
    const note = (renewals: typeof renewalsAtRemoval): void => {
      const known = this.#pods.get(uid);
      if (known && known.goneAt === undefined) this.#pods.set(uid, { ...known, renewalsAtRemoval: renewals });
    };
    note(renewalsAtRemoval);
    setTimeout(note, REMOVAL_MS, undefined).unref();
  }

  #forget(uid: string, goneAt: number): void {
    const known = this.#pods.get(uid);
    if (known?.goneAt !== goneAt) return;
    if (this.#holdsLock?.(uid) && monotonicNow() - goneAt < REMEMBER_HOLDER_MS) {
      setTimeout(() => this.#forget(uid, goneAt), RECHECK_HOLDER_MS).unref();
      return;
    }
    this.#store(uid, undefined);
    this.#onChange(known.pod);
  }

  #store(uid: string, known: KnownPod | undefined): void {
    const before = this.#pods.get(uid);
    if (known) this.#pods.set(uid, known);
    else this.#pods.delete(uid);
    this.#byName.move(uid, namesOf(before), namesOf(known));
    this.#byNamespace.move(uid, namespaceOf(before), namespaceOf(known));
    this.#byLockNamespace.move(uid, lockNamespacesOf(before), lockNamespacesOf(known));
  }
}

/** Shares the parts that many pods have in common. */
function compact(pod: SlimPod): SlimPod {
  return {
    ...withShared(pod, ['outsideSigns', 'specText']),
    metadata: withShared(pod.metadata, ['namespace', 'labels', 'annotations', 'ownerReferences']),
    spec: withShared(pod.spec),
    status: withShared(pod.status ?? {}, ['conditions']),
  };
}

function namesOf(known: KnownPod | undefined): string[] {
  return known ? [...namesOfPod(known.pod).keys()] : [];
}

function namespaceOf(known: KnownPod | undefined): string[] {
  return known ? [known.pod.metadata.namespace] : [];
}

function lockNamespacesOf(known: KnownPod | undefined): string[] {
  return known?.settings.locks?.flatMap(({ namespace }) => namespace ?? namespaceOf(known)) ?? [];
}
