/** Random pods, with every feature that injection looks at. */
import * as fc from 'fast-check';
import type { PodTemplate } from '../../../src/model/kubernetes.ts';
import { asJson, TOKEN_MOUNT, TOKEN_VOLUME } from './pods.ts';

const some = <T>(fields: { [K in keyof T]: fc.Arbitrary<T[K]> }) => fc.record(fields, { requiredKeys: [] });
const few = <T>(item: fc.Arbitrary<T>) => fc.array(item, { maxLength: 2 });

const word = fc.oneof(
  fc.constantFrom(
    'no',
    '0440',
    '1e3',
    '0o17',
    '1:30',
    '~',
    '--',
    '$(HOME)',
    'a: b',
    '# c',
    'x\ny\n',
    'é',
    '<<',
  ),
  fc.string({ maxLength: 6 }),
);
const amounts = some({
  cpu: fc.constantFrom('100m', 1, 0.5),
  memory: fc.constantFrom('64Mi', '1G', '8Mi', 2 ** 27),
});

const preStop = fc.oneof(
  fc.record({ exec: fc.record({ command: fc.array(word, { minLength: 1, maxLength: 3 }) }) }),
  fc.record({ sleep: fc.record({ seconds: fc.nat(20) }) }),
  fc.record({ httpGet: fc.record({ port: fc.constantFrom(8080, 'http'), path: word }) }),
);

const container = some({
  env: few(fc.record({ name: fc.constantFrom('A', 'B'), value: word })),
  args: few(word),
  ports: fc.constant([{ name: 'http', containerPort: 80 }]),
  volumeMounts: fc.subarray([TOKEN_MOUNT, { name: 'data', mountPath: '/data' }]),
  lifecycle: some({ preStop, postStart: fc.constant({ sleep: { seconds: 1 } }) }),
  resources: some({ limits: amounts, requests: amounts }),
  fieldFromTheFuture: word,
});

const named = (prefix: string) => (list: object[]) => list.map((c, i) => ({ name: prefix + i, ...c }));

const spec = fc.record(
  {
    containers: fc.array(container, { minLength: 1, maxLength: 3 }).map(named('c')),
    initContainers: few(
      fc.tuple(container, some({ restartPolicy: fc.constant('Always') })).map(([a, b]) => ({ ...a, ...b })),
    ).map(named('i')),
    volumes: fc.constantFrom([], [TOKEN_VOLUME], [{ name: 'data', hostPath: { path: '/' } }, TOKEN_VOLUME]),
    imagePullSecrets: fc.subarray([{ name: 'theirs' }, { name: 'ours' }]),
    automountServiceAccountToken: fc.boolean(),
    terminationGracePeriodSeconds: fc.nat(300),
    securityContext: some({ runAsUser: fc.constantFrom(0, 1000), runAsNonRoot: fc.boolean() }),
  },
  { requiredKeys: ['containers'] },
);

export const anyPod: fc.Arbitrary<PodTemplate> = fc
  .tuple(spec, some({ 'lease-handoff.io/container': fc.constantFrom('c0', 'c1', 'i0') }))
  .map(([spec, annotations]) => {
    const metadata = { labels: { 'lease-handoff.io/election': 'pre-stop' }, annotations };
    return asJson({ metadata, spec }) as PodTemplate;
  });
