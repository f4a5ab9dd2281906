/** The file that `serve --config` reads. Its keys are the chart's values of the same names. */
import { z } from 'zod';
import type { Target } from '../core/enrolment/enrol.ts';
import { LOCK_LIST_SYNTAX, parseLockPatterns } from '../core/enrolment/lock-patterns.ts';
import { NAMESPACE_NAME, watches } from '../core/enrolment/namespaces.ts';
import { CLEAR, ON_CRASH } from '../core/enrolment/settings.ts';
import { DELIVERIES, PULL_POLICIES } from '../core/inject/delivery.ts';
import { ANNOTATED_KINDS } from '../core/locks/lock.ts';

// These end up in paths and selectors, which have no escaping.
const namespace = z.string().regex(NAMESPACE_NAME, 'must be a namespace name');
const labelKey = z
  .string()
  .regex(/^([a-z0-9.-]+\/)?[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?$/, 'must be a label key');
const labelValue = z.string().regex(/^([A-Za-z0-9]([\w.-]*[A-Za-z0-9])?)?$/, 'must be a label value');

const selector = z.strictObject({
  matchLabels: z.record(labelKey, labelValue).optional(),
  matchExpressions: z
    .array(
      z
        .strictObject({
          key: labelKey,
          operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
          values: z.array(labelValue).optional(),
        })
        .refine(({ operator, values = [] }) => operator.endsWith('In') === values.length > 0, {
          error: 'In and NotIn need values; Exists and DoesNotExist take none',
        }),
    )
    .optional(),
});

const lockPatterns = z.string().transform((text, context) => {
  const patterns = parseLockPatterns(text);
  if (patterns) return patterns;
  context.addIssue(`must be ${LOCK_LIST_SYNTAX}`);
  return z.NEVER;
});

const target = z
  .strictObject({
    namespace,
    selector,
    election: z.enum(['after-exit', 'observe']),
    static: z.boolean().default(false),
    locks: lockPatterns.optional(),
    container: z.string().min(1).optional(),
    onCrash: z.enum(ON_CRASH).default('release'),
    clear: z.enum(CLEAR).optional(),
  })
  .refine((t) => !t.static || t.locks, { path: ['locks'], error: 'a static target must name its locks' })
  .transform(({ election, locks, container, onCrash, clear, ...pods }): Target => ({
    ...pods,
    settings: { mode: election, locks, container, onCrash, clear },
  }));

const wakeRule = z.strictObject({
  leases: lockPatterns.refine(
    (patterns) => patterns.every((p) => p.kind === 'Lease' && p.namespace !== undefined && !p.container),
    'must be namespace/name, comma-separated',
  ),
  apiVersion: z.string().regex(/^([a-z0-9][a-z0-9.-]*\/)?v[a-z0-9]+$/, 'must be like example.com/v1'),
  resource: z.string().regex(/^[a-z][a-z0-9-]*$/, 'must be a lower-case plural, like nodemaintenances'),
  namespace: namespace.optional(),
  selector: selector.optional(),
});

const fields = z.strictObject({
  namespaces: z.array(namespace).default([]),
  configMapLocks: z.array(namespace).default([]),
  endpointsLocks: z.array(namespace).default([]),
  targets: z.array(target).default([]),
  wake: z.array(wakeRule).default([]),
  preStop: z.strictObject({ enabled: z.boolean().default(true) }).prefault({}),
  shim: z
    .strictObject({
      image: z.string().regex(/^\S+$/, 'must be an image reference').optional(),
      delivery: z.enum(DELIVERIES).optional(),
      pullPolicy: z.enum(PULL_POLICIES).optional(),
      pullSecrets: z.array(z.string().min(1)).default([]),
    })
    .prefault({}),
});

export type Config = z.output<typeof fields>;
export type WakeRule = Config['wake'][number];

export const configSchema = fields.superRefine(
  (config, context) => {
    const requireListed = (
      list: 'namespaces' | 'configMapLocks' | 'endpointsLocks',
      name: string,
      path: PropertyKey[],
    ): void => {
      if (list === 'namespaces' ? watches(config, name) : config[list].includes(name)) return;
      context.addIssue({ code: 'custom', path, message: `the namespace ${name} is not in ${list}` });
    };
    for (const list of Object.values(ANNOTATED_KINDS)) {
      config[list].forEach((name, i) => requireListed('namespaces', name, [list, i]));
    }
    config.targets.forEach(({ namespace, settings }, i) => {
      requireListed('namespaces', namespace, ['targets', i, 'namespace']);
      for (const lock of settings.locks ?? []) {
        const list = lock.kind === 'Lease' ? 'namespaces' : ANNOTATED_KINDS[lock.kind];
        requireListed(list, lock.namespace ?? namespace, ['targets', i, 'locks']);
      }
    });
    config.wake.forEach(({ leases }, i) => {
      for (const { namespace = '' } of leases) requireListed('namespaces', namespace, ['wake', i, 'leases']);
    });
  },
  { when: ({ issues }) => issues.length === 0 },
);

/** Whether the install has a webhook, and so needs a certificate. */
export function servesAdmission(config: Config): boolean {
  return config.preStop.enabled || hasStaticTarget(config);
}

export function hasStaticTarget({ targets }: Config): boolean {
  return targets.some((t) => t.static);
}
