import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import * as fc from 'fast-check';
import { missedInjection, planInjection } from '../../../src/inject/rules/plan.ts';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { settingsFor } from '../../../src/model/enrolment/enrol.ts';
import {
  hookSeconds,
  isFollower,
  leadOf,
  longRunningContainers,
  splitHook,
  waitOf,
} from '../../../src/model/pods.ts';
import { anyPod } from './arbitrary.ts';
import { container, patched, pod, SHIM } from './pods.ts';

const WAIT = 'lease-handoff.io/wait';
const MODES = ['pre-stop', 'after-exit'];
const own = (preStop: object) => ({ lifecycle: { preStop } });
const tokenless = (name: string, fields = {}) => container(name, { volumeMounts: [], ...fields });
const waits = (spec = {}, mode = 'pre-stop', annotations = {}) =>
  pod(spec, { [WAIT]: '90s', ...annotations }, mode);

function inject(input: any) {
  const { patch, findings } = planInjection(input, { shim: SHIM });
  const result: any = patched(input, patch);
  const { containers, initContainers = [], terminationGracePeriodSeconds: grace } = result.spec;
  const hooks = [...initContainers, ...containers]
    .filter((c) => splitHook(c).shim.length > 0)
    .map((c) => [c.name, ...c.lifecycle.preStop.exec.command.slice(2)].join(' '));
  return { patch, result, grace, hooks, reasons: findings.map(({ reason }) => reason) };
}

describe('enabled', () => {
  test('waits 90 s, unless the annotation says otherwise', () => {
    assert.deepEqual(inject(pod({}, {}, 'enabled')).hooks, ['app --grace=30 --wait=90 --followers=0']);
    assert.equal(inject(waits({}, 'enabled', { [WAIT]: '20s' })).grace, 50);
  });

  test('leaves a pod that cannot wait as it is, and enrolled', () => {
    const { patch, result, reasons } = inject(pod({ hostPID: true }, {}, 'enabled'));
    assert.deepEqual([patch, reasons, missedInjection(result)], [[], ['no-wait'], false]);
    assert.equal(settingsFor(result, [])?.mode, 'enabled');
  });

  test('waits under a target too, but not in a static pod', () => {
    const base = { namespace: 'a', selector: { matchLabels: { a: 'b' } }, election: 'enabled' };
    const written = [base, { ...base, wait: '5s' }, { ...base, static: true, locks: 'a' }];
    const { targets } = parseConfig(JSON.stringify({ targets: written }));
    assert.deepEqual(
      targets.map(({ wait }) => wait),
      [90, 5, undefined],
    );
  });
});

for (const mode of MODES) {
  describe(`wait with ${mode}`, () => {
    test('adds to the grace period, and makes one container the lead and the others followers', () => {
      const containers = [
        tokenless('logs', own({ exec: { command: ['flush', '--wait=1'] } })),
        container('app', own({ sleep: { seconds: 5 } })),
        tokenless('proxy', own({ httpGet: { port: 80 } })),
      ];
      const initContainers = [tokenless('mesh', { restartPolicy: 'Always' })];
      const { grace, hooks, reasons, result } = inject(waits({ containers, initContainers }, mode));
      assert.deepEqual([grace, waitOf(result.spec), reasons], [120, 90, []]);
      assert.deepEqual(hooks, [
        'mesh --grace=31 --follow=90',
        'logs --grace=30 --follow=90 -- flush --wait=1',
        'app --grace=30 --wait=90 --followers=3 --sleep=5',
        'proxy --grace=30 --follow=90 --http-get={"path":"/","port":80,"scheme":"HTTP"}',
      ]);
      assert.deepEqual(
        result.spec.containers.map(({ env }) => env.map(({ name }) => name.slice(14)).join()),
        ['POD_UID', 'POD_UID', 'POD_UID,POD_IP'],
      );
    });

    test('has one lead among several with a token, which may be a named sidecar', () => {
      const containers = [container('a'), container('b')];
      assert.deepEqual(inject(waits({ containers }, mode)).hooks, [
        'a --grace=30 --wait=90 --followers=1',
        'b --grace=30 --follow=90',
      ]);
      const initContainers = [container('s', { restartPolicy: 'Always' })];
      assert.deepEqual(inject(waits({ initContainers }, mode, { 'lease-handoff.io/container': 's' })).hooks, [
        's --grace=30 --wait=90 --followers=1',
        'app --grace=30 --follow=90',
      ]);
    });

    test('takes 1s to 10m', () => {
      const read = (text) => waitOf(inject(pod({}, { [WAIT]: text }, mode)).result.spec);
      assert.deepEqual(['1s', '2m', '1m30s', '10m0s', '600s'].map(read), [1, 120, 90, 600, 600]);
    });

    test('with a bad value warns, and changes nothing', () => {
      for (const text of ['', '90', '0s', '-1s', '1.5m', '10m1s', '1h', '30s1m', '90s\n', '９s', null]) {
        const { patch, reasons } = inject(pod({}, { [WAIT]: text }, mode));
        assert.deepEqual([patch, reasons], [inject(pod({}, {}, mode)).patch, ['invalid-wait']], String(text));
      }
    });

    test('is left out, with a warning, unless every container can be hooked, and ended in time', () => {
      const beside = (fields) => ({ containers: [container('app'), tokenless('other', fields)] });
      for (const spec of [
        beside(own({ tcpSocket: { port: 1 } })),
        beside({ resources: { limits: { memory: '8Mi' } } }),
        beside({ volumeMounts: [{ name: 'x', mountPath: '/.lease-handoff' }] }),
        beside({ env: [{ name: 'LEASE_HANDOFF_POD_UID', value: 'x' }] }),
        { terminationGracePeriodSeconds: 2 ** 63 },
        {
          initContainers: [
            tokenless('mesh', { restartPolicy: 'Always', ...own({ tcpSocket: { port: 1 } }) }),
          ],
        },
        { shareProcessNamespace: true },
        beside({ livenessProbe: { terminationGracePeriodSeconds: 31 } }),
        beside({ startupProbe: { terminationGracePeriodSeconds: 31 } }),
        beside({ command: ['tail', '-f', '/dev/null'] }),
        beside({ command: ['/bin/sleep'], args: ['infinity'] }),
        beside({ command: ['sh', '-c', 'sleep 3600'] }),
      ]) {
        const { patch, reasons } = inject(waits(spec, mode));
        assert.deepEqual([patch, reasons], [inject(pod(spec, {}, mode)).patch, ['no-wait']]);
      }
      const { patch, reasons } = inject(waits({ containers: [tokenless('app')] }, mode));
      assert.deepEqual([patch, reasons], [[], ['no-token', 'no-wait']]);
    });

    test('is missed by a pod that has no hook', () => {
      assert.deepEqual([waits({}, mode), inject(waits({}, mode)).result].map(missedInjection), [true, false]);
    });
  });
}

test('what speaks against the fence does not concern after-exit', () => {
  const spec = {
    hostNetwork: true,
    containers: [container('a'), container('b', own({ sleep: { seconds: 1 } }))],
  };
  assert.deepEqual(inject(waits(spec)).reasons, ['container-needed', 'no-wait', 'acts-outside-api']);
  const { reasons, grace } = inject(waits(spec, 'after-exit'));
  assert.deepEqual([reasons, grace], [[], 120]);
});

test('a pod with hostPID gets no wait', () => {
  const { patch, reasons } = inject(waits({ hostPID: true }, 'after-exit'));
  assert.deepEqual([patch, reasons], [[], ['no-wait']]);
});

test('a container that may change its user waits only if it may signal other users', () => {
  const reasonsWith = (add: string[]) => {
    const containers = [container('app', { securityContext: { capabilities: { drop: ['ALL'], add } } })];
    return inject(waits({ containers }, 'after-exit')).reasons;
  };
  assert.deepEqual([['SETUID'], ['SETUID', 'KILL'], []].map(reasonsWith), [['no-wait'], [], []]);
});

test("probes that kill get the app's own grace period, which follows edits and goes with the wait", () => {
  const probe = (terminationGracePeriodSeconds?: number) => ({
    tcpSocket: { port: 1 },
    ...(terminationGracePeriodSeconds && { terminationGracePeriodSeconds }),
  });
  const probes = (liveness?: number) => ({
    livenessProbe: probe(liveness),
    startupProbe: probe(5),
    readinessProbe: probe(),
  });
  let current = waits({
    containers: [container('app', probes())],
    initContainers: [tokenless('mesh', { restartPolicy: 'Always', ...probes() })],
  }) as any;
  const expectLiveness = (seconds?: number) => {
    current = inject(current).result;
    for (const { livenessProbe, startupProbe, readinessProbe } of longRunningContainers(
      current.spec,
    ) as any[]) {
      assert.deepEqual({ livenessProbe, startupProbe, readinessProbe }, probes(seconds));
    }
    assert.deepEqual(inject(current).patch, []);
  };
  expectLiveness(30);
  current.spec.terminationGracePeriodSeconds = 10;
  expectLiveness(10);
  current.metadata.annotations = {};
  expectLiveness(undefined);
});

test('an observed pod is not changed', () => assert.deepEqual(inject(waits({}, 'observe')).patch, []));

test("the app's own command cannot pass for the flag", () => {
  const containers = [container('app', own({ exec: { command: ['--wait=5'] } }))];
  assert.equal(waitOf(inject(pod({ containers })).result.spec), undefined);
});

describe('a second pass', () => {
  function edited({ wait = '90s', grace = 120 }) {
    const { result } = inject(waits());
    result.metadata.annotations[WAIT] = wait;
    result.spec.terminationGracePeriodSeconds = grace;
    const outcome = inject(result);
    return [outcome.grace, ...outcome.hooks];
  }

  test('follows the wait, also if the sum was edited with it', () => {
    const expected = [150, 'app --grace=30 --wait=120 --followers=0'];
    assert.deepEqual(edited({ wait: '2m' }), expected);
    assert.deepEqual(edited({ wait: '2m', grace: 150 }), expected);
  });

  test("takes an edited grace period for the app's own", () => {
    assert.deepEqual(edited({ grace: 30 }), [120, 'app --grace=30 --wait=90 --followers=0']);
    assert.deepEqual(edited({ grace: 200 }), [290, 'app --grace=200 --wait=90 --followers=0']);
  });

  test('hooks a container that came since, and warns of its own hook each time', () => {
    const { result } = inject(waits());
    result.spec.containers.push(container('proxy', own({ sleep: { seconds: 1 } })));
    const second = inject(result);
    assert.deepEqual(second.hooks, [
      'app --grace=30 --wait=90 --followers=1',
      'proxy --grace=30 --follow=90 --sleep=1',
    ]);
    assert.deepEqual([second.reasons, inject(second.result).reasons], [['other-hooks'], ['other-hooks']]);
  });

  for (const mode of MODES) {
    test(`takes the wait of ${mode} back if the annotation went, or a container came that cannot follow`, () => {
      const lifecycles = [
        { preStop: { exec: { command: ['a', '--'] } } },
        { preStop: { sleep: { seconds: 2 } } },
        { preStop: { httpGet: { path: '/', port: 80, scheme: 'HTTP' } } },
        { postStart: { sleep: { seconds: 1 } } },
      ];
      const containers = [
        container('app'),
        ...lifecycles.map((lifecycle, i) => tokenless(`c${i}`, { lifecycle })),
      ];
      for (const edit of [
        ({ metadata }) => (metadata.annotations = {}),
        ({ spec }) => spec.containers.push(tokenless('late', own({ tcpSocket: { port: 1 } }))),
      ]) {
        const first = inject(waits({ containers }, mode)).result;
        edit(first);
        const { grace, hooks, result } = inject(first);
        assert.deepEqual([grace, hooks], [30, ['app --grace=30']]);
        assert.deepEqual(
          result.spec.containers.slice(1, 5).map((c) => c.lifecycle),
          lifecycles,
        );
      }
    });
  }
});

test('after any edits of the wait, the app has its own grace period, and all containers wait or none', async () => {
  let waiting = 0;
  const edits = fc.array(fc.constantFrom('1s', '90s', '2m', 'bad', undefined), {
    minLength: 1,
    maxLength: 4,
  });
  await fc.assert(
    fc.property(anyPod, fc.constantFrom(...MODES), edits, fc.boolean(), (original, mode, values, offline) => {
      const grace = original.spec.terminationGracePeriodSeconds ?? 30;
      let current: any = structuredClone(original);
      current.metadata.labels['lease-handoff.io/election'] = mode;
      for (const value of values) {
        current.metadata.annotations[WAIT] = value;
        current = patched(current, planInjection(current, { shim: SHIM, offline }).patch);
        assert.deepEqual(planInjection(current, { shim: SHIM, offline }).patch, []);

        const { spec } = current;
        const lead = leadOf(spec);
        assert.equal(spec.terminationGracePeriodSeconds ?? 30, grace + (waitOf(spec) ?? 0));
        assert.deepEqual(
          longRunningContainers(spec).filter(isFollower),
          lead ? longRunningContainers(spec).filter((c) => c !== lead) : [],
        );
        if (!lead) continue;
        assert.deepEqual(
          [hookSeconds(lead, 'grace'), waitOf(spec)],
          [grace, { '1s': 1, '90s': 90, '2m': 120 }[value]],
        );
        waiting++;
      }
    }),
    { seed: 1, numRuns: 600 },
  );
  assert.ok(waiting > 100, `only ${waiting} pods waited`);
});

test('a wait is added to a hook that another image brought, and that image stays', () => {
  const shim = { image: 'mirror.example.com/shim:1' };
  const injected: any = patched(pod(), planInjection(pod(), { shim }).patch);
  injected.metadata.annotations = { [WAIT]: '90s' };
  const { patch, reasons } = inject(injected);
  const { spec }: any = patched(injected, patch);
  assert.deepEqual(reasons, []);
  assert.ok(spec.containers[0].lifecycle.preStop.exec.command.includes('--wait=90'));
  assert.equal(spec.initContainers[0].image, shim.image);
});

test('a pod with too many containers is not searched for signs', () => {
  const env = [{ name: 'AWS_ROLE_ARN', value: 'role' }];
  const containers = Array.from({ length: 101 }, (_, i) => container(`c${i}`, { env }));
  assert.deepEqual(inject(pod({ containers })).reasons, ['too-many-containers']);
});
