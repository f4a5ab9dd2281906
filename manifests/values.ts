/**
 * The chart's values, from which generate.ts writes values.schema.json. Those that reach the controller have the rules
 * of its config. `helm upgrade --reuse-values` brings no new defaults, so a value that is added must be optional.
 */
import { z } from 'zod';
import { LOG_LEVELS } from '../src/model/config/log-levels.ts';
import { configFields, labels } from '../src/model/config/schema.ts';
import { PULL_POLICIES } from '../src/model/config/shim.ts';

const flag = z.boolean();
const port = z.int().min(1).max(65_535);
const wordOrEmpty = z.string().regex(/^\S*$/);
const strings = z.record(z.string(), z.string());
const quantities = z.record(z.string(), z.union([z.string(), z.number()]));
/** The API server checks it. */
const anyObject = z.looseObject({});
const monitor = z.strictObject({ enabled: flag.optional(), labels: labels.optional() });

export const valuesSchema = configFields.extend({
  // The controller takes a missing value for true, and a template for false.
  preStop: z.strictObject({ enabled: flag }),
  registry: wordOrEmpty.optional(),
  image: z.strictObject({
    registry: wordOrEmpty,
    repository: z.string().regex(/^[^\s@]+$/),
    tag: z.string().regex(/^(\w[\w.-]{0,127})?$/),
    digest: z.string().regex(/^(sha256:[0-9a-f]{64})?$/),
    pullPolicy: z.enum(PULL_POLICIES),
  }),
  imagePullSecrets: z.array(z.strictObject({ name: z.string().min(1) })).optional(),
  // The chart fills in those that are empty.
  shim: configFields.shape.shim.unwrap().extend({
    image: wordOrEmpty.optional(),
    pullPolicy: z.enum(['', ...PULL_POLICIES]).optional(),
  }),
  tls: z.strictObject({
    certManager: flag,
    secretName: z.string().regex(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/),
    // No pattern, since Helm prints a value that does not match, and that may be a private key.
    caBundle: z.string().optional(),
  }),
  webhook: configFields.shape.webhook.unwrap().extend({ timeoutSeconds: z.int().min(1).max(30) }),
  replicas: z.int32().min(0),
  hostNetwork: flag.optional(),
  port,
  healthPort: port,
  logLevel: z.enum(LOG_LEVELS),
  resources: z.strictObject({ requests: quantities, limits: quantities }).partial().optional(),
  podSecurityContext: anyObject.optional(),
  securityContext: anyObject.optional(),
  priorityClassName: z.string().optional(),
  nodeSelector: strings.optional(),
  tolerations: z.array(anyObject).optional(),
  affinity: anyObject.optional(),
  topologySpreadConstraints: z.array(anyObject).optional(),
  podDisruptionBudget: z.strictObject({ enabled: flag }),
  flowSchema: z.strictObject({ enabled: flag.optional() }).optional(),
  podLabels: labels.optional(),
  podAnnotations: strings.optional(),
  metrics: z.strictObject({
    serviceMonitor: monitor.extend({ interval: z.string().regex(/^([0-9]+(ms|s|m|h))+$/) }),
    prometheusRule: monitor.extend({ runbookUrl: z.string().regex(/^[^\s#{}]+$/) }),
    dashboard: monitor,
  }),
  global: anyObject.optional().describe('Helm passes this to every subchart. It is not used.'),
});
