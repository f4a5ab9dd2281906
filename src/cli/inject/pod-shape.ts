/**
 * The types of the fields that injection reads. The API server has checked them before it calls the
 * webhook, and nobody has for a file. Whatever else is wrong with a pod is for the API server to say.
 */
import { z } from 'zod';
import { unknownKey } from '../../model/enrolment/keys.ts';
import { parseWait } from '../../model/enrolment/wait.ts';
import { dig, type Fields } from '../../model/json.ts';
import type { PodTemplate } from '../../model/kubernetes.ts';
import { ACTS_OUTSIDE_API_ANNOTATION, WAIT_ANNOTATION } from '../../model/names.ts';
import { ManifestError } from './problem.ts';
import type { Workload } from './workloads.ts';
import type { ManifestDocument } from './yaml/document.ts';

// To Kubernetes a key with no value is the same as no key.
const map = (shape: z.ZodRawShape): z.ZodType => z.looseObject(shape, 'must be a map').nullish();
const list = (item: z.ZodType): z.ZodType => z.array(item, 'must be a list').nullish();
const maps = (shape: z.ZodRawShape): z.ZodType => list(z.looseObject(shape, 'must be a map'));

const text = z.string({
  error: ({ input }) => (input == null ? 'is missing' : 'must be text. Put it in quotes'),
});
const flag = z.boolean('must be true or false').nullish();
const whole = z.union([z.int(), z.bigint().transform(Number)], 'must be a whole number');
const strings = z.record(z.string(), text.nullable(), 'must be a map').nullish();

const quantity = z
  .union([z.string(), z.number(), z.bigint().transform(String)], 'must be a quantity')
  .nullish();
const amounts = map({ cpu: quantity, memory: quantity, 'ephemeral-storage': quantity });
const resources = map({ limits: amounts, requests: amounts });

const users = { runAsUser: whole.nullish(), runAsGroup: whole.nullish(), runAsNonRoot: flag };

const preStop = map({
  exec: map({ command: list(text) }),
  sleep: map({ seconds: whole }),
  httpGet: map({
    port: z.union([z.int(), z.string()], 'must be a number or a name'),
    path: text.nullish(),
    scheme: text.nullish(),
    httpHeaders: maps({ name: text, value: text.nullish() }),
  }),
});

const probe = map({ terminationGracePeriodSeconds: whole.nullish() });

const container = z.looseObject(
  {
    name: text,
    command: list(z.unknown()),
    args: list(z.unknown()),
    env: maps({ name: text }),
    ports: maps({ containerPort: whole }),
    volumeMounts: maps({ name: text, mountPath: text }),
    volumeDevices: maps({ devicePath: text }),
    lifecycle: map({ preStop }),
    livenessProbe: probe,
    startupProbe: probe,
    resources,
    securityContext: map({ capabilities: map({ add: list(text), drop: list(text) }), ...users }),
  },
  'must be a map',
);

const secret = map({ items: maps({}) });

const pod = z.looseObject({
  metadata: map({ labels: strings, annotations: strings }),
  spec: z.looseObject(
    {
      containers: z.array(container, 'must be a list of containers').min(1, 'must not be empty'),
      initContainers: list(container),
      volumes: maps({ name: text, secret, projected: map({ sources: maps({ secret }) }) }),
      imagePullSecrets: maps({}),
      automountServiceAccountToken: flag,
      terminationGracePeriodSeconds: whole.nullish(),
      securityContext: map(users),
      resources,
    },
    'must be a map',
  ),
});

export function readPod(document: ManifestDocument, workload: Workload): PodTemplate {
  const { data, error } = pod.safeParse(workload.pod);
  const [issue] = error?.issues ?? [];
  if (!issue) return data as PodTemplate;
  const path = [...workload.path, ...issue.path];
  const advice = adviceOnSetting(workload.pod, issue.path) ?? issue.message;
  const message = `${workload.title}: ${z.core.toDotPath(path)} ${advice}`;
  throw new ManifestError({ line: document.lineOf(path), message });
}

/** For a setting that is not text, where quotes alone would only lead to the next message. */
function adviceOnSetting(pod: Fields, [root, place, key]: PropertyKey[]): string | undefined {
  if (root !== 'metadata' || typeof place !== 'string' || typeof key !== 'string') return undefined;
  const unknown = unknownKey({ [place]: { [key]: '' } });
  if (unknown) return `must be text, and ${unknown.detail ?? ''}`;
  if (key === ACTS_OUTSIDE_API_ANNOTATION) return 'must be "true" or "false". Put it in quotes';
  if (key !== WAIT_ANNOTATION) return undefined;
  const value = dig(pod, [root, place, key]);
  const meant = typeof value === 'number' && parseWait(`${value}s`);
  return meant ? `needs a unit. Write ${meant}s` : 'must be from 1s to 10m, such as 90s or 1m30s';
}
