/** The targets in force. They follow the install's ConfigMap and the namespaces' labels, with no restart. */
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { Config } from '../../model/config/schema.ts';
import { watches } from '../../model/enrolment/namespaces.ts';
import {
  nameOfTarget,
  type NamespaceLabels,
  needsHook,
  resolveTargets,
  type Target,
} from '../../model/enrolment/target.ts';
import type { Stored, StringMap } from '../../model/kubernetes.ts';
import type { Lock } from '../../model/locks/lock.ts';
import { explain } from '../../model/reasons/index.ts';
import { type Api, METADATA_ONLY } from '../client/api.ts';
import { NAMESPACES, pathOf } from '../client/paths.ts';
import { type AnyReflector, Reflector } from '../client/reflector.ts';
import { ConfigWatch } from './config-watch.ts';
import type { LockCache } from './locks.ts';
import type { PodCache } from './pods.ts';
import { TargetPods } from './target-pods.ts';
import { gauge } from '../gauge.ts';

/** How long the start waits for the namespaces. After that, only targets with a `namespaceSelector` stay idle. */
const NAMESPACES_MS = 10_000;
/** A pod's creation waits for this read. */
const READ_MS = 1000;

export interface InstallLocation {
  installNamespace?: string;
  /** The ConfigMap in that namespace. Without it, the targets stay as they are. */
  configMap?: string;
}

export class Targets {
  /** The targets after `resolveTargets`, as `enrol` needs them. */
  current: Target[];

  readonly #api: Api;
  readonly #config: Config;
  readonly #log: Logger;
  readonly #installNamespace: string | undefined;
  readonly #pods: TargetPods;
  readonly #configWatch: ConfigWatch | undefined;
  #declared: Target[];
  #namespaces: NamespaceWatch | undefined;
  #state: 'new' | 'running' | 'stopped' = 'new';

  constructor(
    api: Api,
    config: Config,
    log: Logger,
    { pods, locks, ...location }: InstallLocation & { pods: PodCache; locks: LockCache },
  ) {
    const { installNamespace: namespace, configMap: name } = location;
    this.#api = api;
    this.#config = config;
    this.#log = log;
    this.#installNamespace = namespace;
    this.#pods = new TargetPods({ api, config, log, pods, locks });
    this.#declared = config.targets;
    this.current = resolveTargets(config.targets, namespace, undefined);
    if (namespace === undefined || name === undefined) return;
    this.#configWatch = new ConfigWatch(api, { namespace, name }, log, (targets) => this.#declare(targets));
  }

  /** This leaves out the ConfigMap's watch. If that were forbidden, nothing would be freed in the install's namespace. */
  get reflectors(): AnyReflector[] {
    return [...this.#pods.reflectors, ...(this.#namespaces?.reflectors ?? [])];
  }

  /** Resolves once the pods of all targets are in the cache. */
  async start(signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    signal.addEventListener('abort', () => this.#stop());
    // After a restart of the container the file may be older than the ConfigMap.
    void this.#configWatch?.reflector.run(signal);
    await this.#configWatch?.reflector.synced;
    if (this.#state === 'stopped') return;
    this.#state = 'running';
    this.#warnOfMissingWebhook();
    void this.#apply();
    if (this.#namespaces)
      await Promise.race([this.#namespaces.synced, sleep(NAMESPACES_MS, 0, { ref: false })]);
    await this.#apply();
  }

  /** A target with no selector has its pods cached only as locks come to point to them. */
  onLock(before: Lock | undefined, after: Lock | undefined): void {
    if (after) for (const watch of this.#pods.sparse) watch.onLock(before, after);
  }

  /** Resolves once the cache has every enrolled pod that these locks point to. */
  async cachePodsOf(locks: Lock[]): Promise<void> {
    for (const watch of this.#pods.sparse) await watch.complete(locks);
  }

  /** For admission. A namespace and its first pod may come faster than the watch that shows its labels. */
  async forNewPod(namespace: string): Promise<Target[]> {
    if (!watches(this.#config, namespace)) return [];
    if (!this.#declared.some(({ namespaceSelector }) => namespaceSelector)) return this.current;
    const found = await this.#api
      .get<Stored>(pathOf(NAMESPACES, { name: namespace }), { timeoutMs: READ_MS })
      .catch(() => undefined);
    if (!found) return this.current;
    const labels = new Map([[namespace, found.metadata.labels]]);
    return resolveTargets(this.#declared, this.#installNamespace, labels);
  }

  registerGauge(registry: Registry): void {
    const watch = this.#configWatch;
    if (!watch) return;
    const name = 'lease_handoff_config_followed';
    const help =
      "0 if the install's ConfigMap is invalid or cannot be watched, so that earlier targets stay in force.";
    gauge(registry, { name, help, labelNames: [] }, () => [[{}, watch.isFollowed]]);
  }

  #declare(targets: Target[]): void {
    if (isDeepStrictEqual(targets, this.#declared)) return;
    // An unchanged target keeps its object, because `successorsOf` compares pods' settings by identity.
    this.#declared = targets.map(
      (next) => this.#declared.find((old) => isDeepStrictEqual(old, next)) ?? next,
    );
    if (this.#state !== 'running') return;
    this.#warnOfMissingWebhook();
    void this.#apply().then(() =>
      this.#log.info({ targets: targets.length }, 'the new targets are in force'),
    );
  }

  #apply(): Promise<void> {
    if (this.#state !== 'running') return Promise.resolve();
    if (this.#declared.some(({ namespaceSelector }) => namespaceSelector)) {
      this.#namespaces ??= new NamespaceWatch(this.#api, this.#config.namespaces, this.#log, () =>
        this.#onLabels(),
      );
    } else {
      this.#namespaces?.stop();
      this.#namespaces = undefined;
    }
    this.current = this.#resolve();
    return this.#pods.follow(this.current);
  }

  #onLabels(): void {
    if (!isDeepStrictEqual(this.#resolve(), this.current)) void this.#apply();
  }

  #resolve(): Target[] {
    return resolveTargets(this.#declared, this.#installNamespace, this.#namespaces?.labels);
  }

  #warnOfMissingWebhook(): void {
    const names = this.#declared.flatMap((target, i) => (needsHook(target) ? [nameOfTarget(target, i)] : []));
    if (this.#config.preStop.enabled || names.length === 0) return;
    this.#log.warn(explain({ reason: 'target-needs-webhook', detail: names.join(', ') }));
  }

  #stop(): void {
    this.#state = 'stopped';
    this.#namespaces?.stop();
    this.#pods.stop();
  }
}

type Labelled = [name: string, labels: StringMap | undefined];

/** Watches the labels of the namespaces that the install covers. It runs only while a target has a `namespaceSelector`. */
class NamespaceWatch {
  readonly reflectors: Reflector<Stored, Labelled>[];
  /** Stays pending while the namespaces may not be listed, since that right can be granted after the target is added. */
  readonly synced: Promise<void>;
  readonly #stop = new AbortController();
  #isSynced = false;

  /** Without names it watches all. Each name gets its own watch, since a right with `resourceNames` allows no other. */
  constructor(api: Api, names: string[], log: Logger, onChange: () => void) {
    const changed = (): void => {
      if (this.#isSynced && !this.#stop.signal.aborted) onChange();
    };
    const fieldSelectors = names.length > 0 ? names.map((name) => `metadata.name=${name}`) : [undefined];
    this.reflectors = [...new Set(fieldSelectors)].map(
      (fieldSelector) =>
        new Reflector<Stored, Labelled>(
          api,
          {
            resource: NAMESPACES,
            selectors: { fieldSelector },
            listHeaders: METADATA_ONLY,
            project: ({ metadata }) => [metadata.name, metadata.labels],
            onChange(before, after) {
              if (!isDeepStrictEqual(before, after)) changed();
            },
          },
          log,
        ),
    );
    for (const reflector of this.reflectors) void reflector.run(this.#stop.signal);
    this.synced = Promise.all(this.reflectors.map(({ synced }) => synced)).then(() => {
      this.#isSynced = true;
      changed();
    });
  }

  /** Undefined until all are known. */
  get labels(): NamespaceLabels | undefined {
    return this.#isSynced ? new Map(this.reflectors.flatMap(({ items }) => [...items.values()])) : undefined;
  }

  stop(): void {
    this.#stop.abort();
  }
}
