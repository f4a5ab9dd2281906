import type { WakeRule } from '../model/config/schema.ts';
import { namesLock } from '../model/enrolment/lock-patterns.ts';
import { formatSelector } from '../model/enrolment/selector.ts';
import type { Lock } from '../model/locks/lock.ts';
import { WOKEN_ANNOTATION } from '../model/names.ts';
import type { Stored } from '../model/kubernetes.ts';
import { type Api, METADATA_ONLY } from '../cluster/client/api.ts';
import { unless } from '../cluster/client/errors.ts';
import { pathOf } from '../cluster/client/paths.ts';
import type { Logger } from 'pino';
import { Counter, type Registry } from 'prom-client';

const AFTER_CONFLICT_MS = 50;

interface Parts {
  api: Api;
  log: Logger;
  rules: WakeRule[];
  registry: Registry;
}

/** Some controllers wait for a Lease without watching it. When it is freed, this annotates their objects to wake them. */
export class Waker {
  readonly #parts: Parts;
  readonly #wakes: Counter;
  /** For each rule, the last release that set it off. Both replicas get the same text, so only one has to write it. */
  readonly #causes = new Map<number, string>();

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#wakes = new Counter({
      name: 'lease_handoff_wakes_total',
      help: 'Objects touched by wake rules.',
      registers: [parts.registry],
    });
  }

  /** The indexes of the rules that this change sets off. */
  triggered(before: Lock | undefined, after: Lock | undefined): number[] {
    if (!before || (after && (after.holder !== '' || before.holder === ''))) return [];
    const cause = `${before.uid}/${after?.resourceVersion ?? 'deleted'}`;
    const rules = this.#parts.rules.flatMap((rule, i) => (namesLock(rule.leases, '', before) ? i : []));
    for (const rule of rules) this.#causes.set(rule, cause);
    return rules;
  }

  async wake(index: number): Promise<number | undefined> {
    const rule = this.#parts.rules[index];
    const cause = this.#causes.get(index);
    if (!rule || !cause) return undefined;
    const objects = await this.#parts.api.list<Stored>(pathOf(rule, { namespace: rule.namespace }), {
      query: { labelSelector: rule.selector && formatSelector(rule.selector) },
      headers: METADATA_ONLY,
    });
    const asleep = objects.filter(({ metadata }) => metadata.annotations?.[WOKEN_ANNOTATION] !== cause);
    let conflict = false;
    // One write at a time, so that handoffs do not have to wait for a connection.
    for (const object of asleep) conflict = !(await this.#touch(rule, object, cause)) || conflict;
    return conflict ? AFTER_CONFLICT_MS : undefined;
  }

  async #touch(rule: WakeRule, { metadata }: Stored, cause: string): Promise<boolean> {
    const { api, log } = this.#parts;
    const { namespace, name, resourceVersion } = metadata;
    const patch = { metadata: { resourceVersion, annotations: { [WOKEN_ANNOTATION]: cause } } };
    if (!(await unless([404, 409], api.patch(pathOf(rule, metadata), patch)))) return false;
    this.#wakes.inc();
    log.info({ resource: rule.resource, namespace, name }, 'woke an object that waits for a Lease');
    return true;
  }
}
