import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { missedInjection, planInjection } from '../../../src/inject/rules/plan.ts';
import { hasShimHook, longRunningContainers } from '../../../src/model/pods.ts';
import { container, patched, pod, SHIM, TOKEN_MOUNT, TOKEN_VOLUME } from './pods.ts';

const NAME = 'lease-handoff-shim';
const naming = (name: string) => ({ 'lease-handoff.io/container': name });
const own = (preStop: object) => ({ lifecycle: { preStop } });
const sleeps = own({ sleep: { seconds: 5 } });
const noToken = { volumeMounts: [] };
const sidecar = (name: string, fields = {}) => container(name, { restartPolicy: 'Always', ...fields });
const app = (fields: object, spec = {}) => pod({ containers: [container('app', fields)], ...spec });
const limit = (memory: string | number) => ({ resources: { limits: { memory } } });

function inject(input: any, options = {}) {
  const { patch, findings } = planInjection(input, { shim: SHIM, ...options });
  const result: any = patched(input, patch);
  return {
    patch,
    result,
    reasons: findings.map(({ reason }) => reason),
    hooked: longRunningContainers(result.spec)
      .filter(hasShimHook)
      .map(({ name }) => name),
    installer: result.spec.initContainers?.find(({ name }: any) => name === NAME),
    command: result.spec.containers[0].lifecycle?.preStop?.exec?.command,
  };
}

function decisions(cases: Record<string, [pod: object, hooked: string[], reasons?: string[]]>, options = {}) {
  for (const [name, [input, hooked, reasons = []]] of Object.entries(cases)) {
    test(name, () => {
      const outcome = inject(input, options);
      assert.deepEqual([outcome.hooked, outcome.reasons], [hooked, reasons]);
      if (hooked.length === 0) assert.deepEqual(outcome.patch, []);
    });
  }
}

describe('the label', () => {
  decisions({
    'pre-stop': [pod(), ['app']],
    none: [{ spec: pod().spec }, []],
    'after-exit': [pod({}, {}, 'after-exit'), []],
    observe: [pod({}, {}, 'observe'), []],
    disabled: [pod({}, {}, 'disabled'), []],
    true: [pod({}, {}, 'true'), [], ['unknown-mode']],
    empty: [pod({}, {}, ''), [], ['unknown-mode']],
    'with a mistyped annotation': [
      pod({}, { 'lease-handoff.io/on-crash': 'kep' }),
      [],
      ['invalid-annotation'],
    ],
    'on a mirror pod': [pod({}, { 'kubernetes.io/config.mirror': 'x' }), [], ['static-pod']],
  });
});

describe('which container', () => {
  const two = (a = {}, b = {}) => ({ containers: [container('a', a), container('b', b)] });
  const many = Array.from({ length: 101 }, (_, i) => container(`c${i}`));
  decisions({
    'the one with a token': [pod(two({ ...noToken, ...sleeps }, sleeps)), ['b']],
    'every regular one': [pod({ ...two(), initContainers: [sidecar('s')] }), ['a', 'b']],
    'but not a tiny one': [pod(two(limit('8Mi'))), ['b']],
    'none beside a hook': [pod(two(sleeps)), [], ['container-needed']],
    "none beside a sidecar's hook": [
      pod({ initContainers: [sidecar('s', sleeps)] }),
      [],
      ['container-needed'],
    ],
    'the named one': [pod(two(), naming('b')), ['b']],
    'the named one, beside a hook': [pod(two(sleeps), naming('b')), ['b'], ['other-hooks']],
    'a lone sidecar': [app(noToken, { initContainers: [sidecar('s')] }), ['s']],
    'neither of two sidecars': [
      app(noToken, { initContainers: [sidecar('s'), sidecar('t')] }),
      [],
      ['container-needed'],
    ],
    'no plain init container': [
      pod({ initContainers: [container('i')] }, naming('i')),
      [],
      ['unknown-container'],
    ],
    'a name that is not there': [pod({}, naming('ap')), [], ['unknown-container']],
    'none of over 100': [pod({ containers: many }), [], ['too-many-containers']],
  });
});

describe('the token, at admission', () => {
  decisions({
    'switched off by the account': [app(noToken), [], ['no-token']],
    'missing from the named container': [
      pod({ containers: [container('a', noToken), container('b')] }, naming('a')),
      [],
      ['no-token'],
    ],
    'from a Secret, and so bound to no pod': [
      pod({ volumes: [{ name: 'token', secret: {} }] }),
      [],
      ['no-token', 'outside-credentials'],
    ],
    'projected by the pod': [pod({ automountServiceAccountToken: false }), ['app']],
  });
});

describe('the token, offline', () => {
  decisions(
    {
      'still to come': [app(noToken), ['app']],
      'switched off': [app(noToken, { automountServiceAccountToken: false }), [], ['no-token']],
      'projected by the pod': [pod({ automountServiceAccountToken: false }), ['app']],
      'hidden under an emptyDir': [pod({ volumes: [{ name: 'token', emptyDir: {} }] }), [], ['no-token']],
    },
    { offline: true },
  );
});

describe('obstacles', () => {
  const unwrappable = (preStop: object): any => [app(own(preStop)), [], ['hook-not-wrappable']];
  const clash = (input: object): any => [input, [], ['name-clash']];
  decisions({
    'Windows by os': [pod({ os: { name: 'windows' } }), [], ['windows']],
    'Windows by selector': [pod({ nodeSelector: { 'kubernetes.io/os': 'windows' } }), [], ['windows']],
    'no grace': [pod({ terminationGracePeriodSeconds: 0 }), [], ['grace-too-short']],
    '3 s of grace': [pod({ terminationGracePeriodSeconds: 3 }), ['app']],
    'a sleep that spends the grace': [
      app(sleeps, { terminationGracePeriodSeconds: 7 }),
      [],
      ['grace-too-short'],
    ],
    tcpSocket: unwrappable({ tcpSocket: { port: 1 } }),
    'httpGet.host': unwrappable({ httpGet: { host: 'example.com', port: 80 } }),
    'an unknown port name': unwrappable({ httpGet: { port: 'http' } }),
    'an invalid port': unwrappable({ httpGet: { port: 65536 } }),
    'an invalid scheme': unwrappable({ httpGet: { port: 80, scheme: 'ftp' } }),
    'an empty command': unwrappable({ exec: {} }),
    'a negative sleep': unwrappable({ sleep: { seconds: -1 } }),
    'two actions': unwrappable({ exec: { command: ['a'] }, sleep: { seconds: 1 } }),
    'an action from the future': unwrappable({ grpc: { port: 1 } }),
    '15Mi': [app(limit('15Mi')), [], ['memory-too-low']],
    '1e7 bytes': [app(limit('1e7')), [], ['memory-too-low']],
    '16Mi': [app(limit('16Mi')), ['app']],
    '1Ti': [app(limit('1Ti')), ['app']],
    'a low pod-level limit': [pod(limit('10M')), [], ['memory-too-low']],
    'our container name': clash(pod({ initContainers: [container(NAME)] })),
    'our volume name': clash(pod({ volumes: [TOKEN_VOLUME, { name: NAME }] })),
    'our mount path': clash(
      app({ volumeMounts: [TOKEN_MOUNT, { name: 'x', mountPath: '/.lease-handoff/' }] }),
    ),
    'our variable': clash(app({ env: [{ name: 'LEASE_HANDOFF_POD_UID', value: 'x' }] })),
    'all are told': [app(noToken, { os: { name: 'windows' } }), [], ['windows', 'no-token']],
  });
});

describe('a pod that likely acts outside the API', () => {
  const warned = (input: object): any => [input, ['app'], ['acts-outside-api']];
  const adds = (name: string) => app({ securityContext: { capabilities: { add: [name] } } });
  decisions({
    hostNetwork: warned(pod({ hostNetwork: true })),
    hostPath: warned(pod({ volumes: [TOKEN_VOLUME, { name: 'h', hostPath: {} }] })),
    privileged: warned(app({ securityContext: { privileged: true } })),
    NET_ADMIN: warned(adds('NET_ADMIN')),
    'not NET_BIND_SERVICE': [adds('NET_BIND_SERVICE'), ['app']],
  });
});

describe('the init container', () => {
  const order = (input: object) => inject(input).result.spec.initContainers.map(({ name }: any) => name);

  test('comes last, but before a hooked sidecar', () => {
    const initContainers = [container('mesh'), sidecar('s')];
    assert.deepEqual(order(pod({ initContainers })), ['mesh', 's', NAME]);
    assert.deepEqual(order(pod({ initContainers }, naming('s'))), ['mesh', NAME, 's']);
  });

  test('has no privilege, and no user or seccomp profile that the app lacks', () => {
    assert.deepEqual(inject(pod()).installer.securityContext, {
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
      readOnlyRootFilesystem: true,
      runAsNonRoot: true,
    });
  });

  test("says what the app's container says, without its privileges", () => {
    const shared = { runAsUser: 1234, runAsGroup: 5, seLinuxOptions: { level: 's0:c1' } };
    const profiles = {
      seccompProfile: { type: 'RuntimeDefault' },
      appArmorProfile: { type: 'RuntimeDefault' },
    };
    const securityContext = {
      ...shared,
      ...profiles,
      privileged: true,
      capabilities: { add: ['NET_ADMIN'], drop: ['KILL'] },
    };
    assert.deepEqual(inject(app({ securityContext })).installer.securityContext, {
      ...inject(pod()).installer.securityContext,
      ...shared,
      ...profiles,
      capabilities: { drop: ['ALL', 'KILL'] },
    });
    const appArmorProfile = { type: 'Unconfined' };
    const { installer } = inject(app({ securityContext: { appArmorProfile } }));
    assert.deepEqual(installer.securityContext.appArmorProfile, appArmorProfile);
  });

  test('does not run under a profile that was made for the app', () => {
    const context = {
      securityContext: { seccompProfile: { type: 'Localhost', localhostProfile: 'app.json' } },
    };
    for (const input of [pod(context), app(context)]) {
      assert.deepEqual(inject(input).installer.securityContext.seccompProfile, { type: 'RuntimeDefault' });
    }
  });

  test('can start when it inherits root', () => {
    const flag = (securityContext: object) =>
      inject(pod({ securityContext })).installer.securityContext.runAsNonRoot;
    assert.equal(flag({ runAsUser: 0 }), undefined);
    assert.equal(flag({ runAsUser: 0, runAsNonRoot: true }), false);
    assert.equal(
      inject(app({ securityContext: { runAsUser: 0 } })).installer.securityContext.runAsNonRoot,
      undefined,
    );
  });

  test("has the target's cpu and memory, and invents none", () => {
    const resources = { limits: { memory: '1Gi', 'example.com/gpu': '1' }, requests: { cpu: '1' } };
    assert.deepEqual(inject(app({ resources })).installer.resources, {
      limits: { memory: '1Gi' },
      requests: { cpu: '1' },
    });
    assert.equal(inject(pod()).installer.resources, undefined);
    assert.equal(inject(pod(limit('1Gi'))).installer.resources, undefined);
  });

  test('fills a volume in memory', () => {
    assert.deepEqual(inject(pod()).result.spec.volumes.at(-1), {
      name: NAME,
      emptyDir: { medium: 'Memory', sizeLimit: '16Mi' },
    });
  });

  test("adds its pull secrets to the pod's, and warns offline that they displace the account's", () => {
    const shim = { ...SHIM, pullSecrets: ['ours', 'theirs', 'ours'] };
    const { result, reasons } = inject(pod({ imagePullSecrets: [{ name: 'theirs' }] }), {
      shim,
      offline: true,
    });
    assert.deepEqual([result.spec.imagePullSecrets, reasons], [[{ name: 'theirs' }, { name: 'ours' }], []]);
    assert.deepEqual(inject(pod(), { shim, offline: true }).reasons, ['pull-secrets-displaced']);
    assert.deepEqual(inject(pod(), { shim }).reasons, []);
  });
});

describe('a second pass', () => {
  test('accepts what other plugins did to the init container', () => {
    const { result, installer } = inject(pod());
    installer.volumeMounts.push(TOKEN_MOUNT);
    installer.resources = { limits: { cpu: '1' } };
    result.spec.initContainers.push(container('mesh'));
    assert.deepEqual(inject(result).patch, []);
  });

  test('warns of a hook that came since', () => {
    const { result } = inject(pod());
    result.spec.containers.push(container('proxy', sleeps));
    const { patch, reasons } = inject(result);
    assert.deepEqual([patch, reasons], [[], ['other-hooks']]);
  });

  test('follows a changed grace period', () => {
    const { result } = inject(app(sleeps));
    result.spec.terminationGracePeriodSeconds = 60;
    assert.deepEqual(inject(result).command, ['/.lease-handoff/shim', 'pre-stop', '--grace=60', '--sleep=5']);
  });

  test('restores an init container that was dropped', () => {
    const { result } = inject(pod());
    assert.deepEqual(inject({ ...result, spec: { ...result.spec, initContainers: [] } }).result, result);
  });
});

test("a manifest's httpGet gives the hook that its defaulted pod would get", () => {
  const command = (httpGet: object) => inject(app(own({ httpGet }))).command;
  assert.deepEqual(command({ port: 80, httpHeaders: [] }), command({ path: '/', port: 80, scheme: 'HTTP' }));
  assert.deepEqual(
    command({ port: 80, httpHeaders: [{ name: 'Accept' }] }),
    command({ port: 80, httpHeaders: [{ value: '', name: 'Accept' }] }),
  );
});

test('only a pod that would have got the hook has missed it', () => {
  const pods = [pod(), inject(pod()).result, app(noToken), pod({}, {}, 'after-exit')];
  assert.deepEqual(pods.map(missedInjection), [true, false, false, false]);
});
