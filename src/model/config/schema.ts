/**
 * The file that `serve --config` reads. Its keys are the chart's values of the same names, and the chart's JSON schema
 * is generated from these rules. That takes types and patterns, which Go must understand too, but no function.
 */
import { z } from 'zod';
import {
  LEASE_LIST,
  LOCK_LIST,
  LOCK_LIST_SYNTAX,
  type LockPattern,
  parseLockPatterns,
} from '../enrolment/lock-patterns.ts';
import { NAMESPACE_NAME, NAMESPACE_PATTERN, watches } from '../enrolment/namespaces.ts';
import { formatSelector, requiresLabel } from '../enrolment/selector.ts';
import { CLEAR, MODES, ON_CRASH } from '../enrolment/settings.ts';
import { namedNamespace, needsHook, type Target } from '../enrolment/target.ts';
import { DELIVERIES, PULL_POLICIES } from './shim.ts';
import { defaultWait, parseWait } from '../enrolment/wait.ts';
import { ANNOTATED_KINDS } from '../locks/lock.ts';

// These end up in paths and selectors, which have no escaping.
const namespace = z.string().regex(NAMESPACE_NAME, 'must be a namespace name');
const labelKey = z
  .string()
  .regex(/^([a-z0-9.-]+\/)?[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?$/, 'must be a label key');
const labelValue = z.string().regex(/^([A-Za-z0-9]([\w.-]*[A-Za-z0-9])?)?$/, 'must be a label value');
export const labels = z.record(labelKey, labelValue);

const selector = z.strictObject({
  matchLabels: labels.optional(),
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
        })
        .meta({
          if: { properties: { operator: { enum: ['In', 'NotIn'] } } },
          then: { required: ['values'], properties: { values: { minItems: 1 } } },
          else: { properties: { values: { maxItems: 0 } } },
        }),
    )
    .optional(),
});

function lockList(pattern: RegExp, syntax: string): z.ZodType<LockPattern[], string> {
  return z
    .string()
    .regex(pattern, `must be ${syntax}`)
    .transform((text) => parseLockPatterns(text) ?? []);
}

const wait = z.string().transform((text, context) => {
  const seconds = parseWait(text);
  if (seconds !== undefined) return seconds;
  context.addIssue('must be from 1s to 10m, such as 90s or 1m30s');
  return z.NEVER;
});

const namespaceOrPattern = z
  .string()
  .regex(NAMESPACE_PATTERN, 'must be a namespace name, or a pattern with *');

const target = z
  .strictObject({
    name: z
      .string()
      .regex(/^[A-Za-z0-9][\w./-]{0,252}$/, 'must be made of letters, digits and . _ / -')
      .optional(),
    namespace: namespaceOrPattern.optional(),
    namespaceSelector: selector.optional(),
    selector: selector.default({}),
    election: z.enum(MODES),
    wait: wait.optional(),
    static: z.boolean().default(false),
    locks: lockList(LOCK_LIST, LOCK_LIST_SYNTAX).optional(),
    container: z.string().min(1).optional(),
    onCrash: z.enum(ON_CRASH).default('release'),
    clear: z.enum(CLEAR).optional(),
    actsOutsideApi: z.boolean().optional(),
  })
  .transform(({ election, locks, container, onCrash, clear, actsOutsideApi, ...pods }, context): Target => {
    const word = actsOutsideApi === undefined ? {} : { actsOutsideApi };
    // A static pod cannot get the hook, so there `enabled` does not wait.
    const seconds = pods.static ? undefined : defaultWait(election);
    const parsed = {
      ...(seconds && { wait: seconds }),
      ...pods,
      settings: { mode: election, locks, container, onCrash, clear, ...word },
    };
    for (const [key, message] of contradictionsIn(parsed)) {
      context.addIssue({ code: 'custom', path: [key], message });
    }
    return parsed;
  });

/** The chart has the same rules, in _targets.tpl, to refuse a target before its webhook entry is in force. */
function* contradictionsIn(target: Target): Generator<[key: string, message: string]> {
  const { namespace, namespaceSelector, settings } = target;
  const isWide = namedNamespace(target) === undefined;
  if ((namespace === undefined) === (namespaceSelector === undefined)) {
    yield ['namespace', 'a target needs either namespace or namespaceSelector'];
  }
  if (namespaceSelector && formatSelector(namespaceSelector) === '') {
    yield ['namespaceSelector', "is empty; for all namespaces, write namespace: '*'"];
  }
  const tooWide = whyTooWide(target);
  if (tooWide) yield ['selector', tooWide];
  if (settings.mode === 'observe' && target.wait !== undefined) {
    yield ['wait', 'needs election: enabled, after-exit or pre-stop'];
  }
  if (!target.static) return;
  if (!settings.locks) yield ['locks', 'a static target must name its locks'];
  if (isWide) yield ['namespace', 'a static target must name one namespace'];
  if (needsHook(target)) yield ['static', 'a static pod cannot get the hook, which pre-stop and wait need'];
}

/** All pods may be enrolled, as long as none is changed. */
function whyTooWide(target: Target): string | undefined {
  if (requiresLabel(target.selector)) return undefined;
  if (needsHook(target))
    return 'must require a label, or every pod would get the hook; after-exit and observe need none';
  const isPlain = namedNamespace(target) !== undefined || formatSelector(target.selector) === '';
  return isPlain ? undefined : 'must require a label; to take in every pod, leave it out';
}

const wakeRule = z.strictObject({
  leases: lockList(LEASE_LIST, 'namespace/name, comma-separated'),
  apiVersion: z.string().regex(/^([a-z0-9][a-z0-9.-]*\/)?v[a-z0-9]+$/, 'must be like example.com/v1'),
  resource: z.string().regex(/^[a-z][a-z0-9-]*$/, 'must be a lower-case plural, like nodemaintenances'),
  namespace: namespace.optional(),
  selector: selector.optional(),
});

export const configFields = z.strictObject({
  namespaces: z.array(namespace).default([]),
  configMapLocks: z.array(namespace).default([]),
  endpointsLocks: z.array(namespace).default([]),
  targets: z.array(target).default([]),
  wake: z.array(wakeRule).default([]),
  preStop: z.strictObject({ enabled: z.boolean().default(true) }).prefault({}),
  fence: z.strictObject({ enabled: z.boolean().default(true) }).prefault({}),
  webhook: z.strictObject({ kubeSystem: z.boolean().default(true) }).prefault({}),
  replacePods: z.boolean().default(true),
  shim: z
    .strictObject({
      image: z.string().regex(/^\S+$/, 'must be an image reference').optional(),
      // `auto` is the default, and so is read as no value.
      delivery: z
        .enum(['auto', ...DELIVERIES])
        .transform((way) => (way === 'auto' ? undefined : way))
        .optional(),
      pullPolicy: z.enum(PULL_POLICIES).optional(),
      pullSecrets: z.array(z.string().min(1)).default([]),
    })
    .prefault({}),
});

export type Config = z.output<typeof configFields>;
export type WakeRule = Config['wake'][number];

export const configSchema = configFields.superRefine(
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
    config.targets.forEach((target, i) => {
      const own = namedNamespace(target);
      if (own !== undefined) requireListed('namespaces', own, ['targets', i, 'namespace']);
      if (target.static && own === 'kube-system' && !config.webhook.kubeSystem) {
        const message = 'a static target in kube-system needs webhook.kubeSystem';
        context.addIssue({ code: 'custom', path: ['targets', i, 'static'], message });
      }
      for (const lock of target.settings.locks ?? []) {
        const list = lock.kind === 'Lease' ? 'namespaces' : ANNOTATED_KINDS[lock.kind];
        const name = lock.namespace ?? own;
        if (name !== undefined) requireListed(list, name, ['targets', i, 'locks']);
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

/** Whether pods in a covered namespace can get the hook, and Leases there a stamp. */
export function callsWebhookIn({ preStop, webhook }: Config, namespace: string): boolean {
  return preStop.enabled && (webhook.kubeSystem || namespace !== 'kube-system');
}

/** Without it, a `pre-stop` pod is handed over after exit. No other mode needs it. */
export function hasFence({ preStop, fence }: Config): boolean {
  return preStop.enabled && fence.enabled;
}

/** Without the webhook no pod waits, and the chart gives no right to delete one. */
export function replacesPods({ preStop, replacePods }: Config): boolean {
  return preStop.enabled && replacePods;
}

export function hasStaticTarget({ targets }: Config): boolean {
  return targets.some((t) => t.static);
}
