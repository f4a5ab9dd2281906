import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import * as fc from 'fast-check';
import { missedInjection, planInjection } from '../../../src/inject/rules/plan.ts';
import { amountOf, installerResources } from '../../../src/inject/rules/init-container.ts';
import { container, patched, pod, SHIM, TOKEN_MOUNT, TOKEN_VOLUME } from './pods.ts';

const WAITS = { 'lease-handoff.io/wait': '1m' };
const sleeps = { lifecycle: { preStop: { sleep: { seconds: 1 } } } };

const inject = (input: any, shim = {}): any =>
  patched(input, planInjection(input, { shim: { ...SHIM, delivery: 'image-volume', ...shim } }).patch);
const parts = ({ spec }: any) => [spec.initContainers?.[0].image, Object.keys(spec.volumes.at(-1)).at(-1)];

describe('an image volume', () => {
  test('takes the place of the init container and the emptyDir', () => {
    const { spec } = inject(pod(), { pullSecrets: ['ours'] });
    const image = { reference: SHIM.image, pullPolicy: 'IfNotPresent' };
    assert.deepEqual(spec.volumes, [TOKEN_VOLUME, { name: 'lease-handoff-shim', image }]);
    assert.deepEqual([spec.initContainers, spec.imagePullSecrets], [undefined, [{ name: 'ours' }]]);
  });

  test("is not used where its loss would cost a container's own preStop", () => {
    const beside = { containers: [container('app'), container('proxy', { volumeMounts: [], ...sleeps })] };
    assert.deepEqual(parts(inject(pod({ containers: [container('app', sleeps)] }))), [
      SHIM.image,
      'emptyDir',
    ]);
    assert.deepEqual(parts(inject(pod(beside, WAITS))), [SHIM.image, 'emptyDir']);
    assert.deepEqual(parts(inject(pod(beside))), [undefined, 'image']);
  });

  test('gives way when such a container comes later', () => {
    const first = inject(pod({}, WAITS));
    first.spec.containers.push(container('proxy', sleeps));
    const second = inject(first, { image: 'other' });
    assert.deepEqual([...parts(second), second.spec.volumes.length], [SHIM.image, 'emptyDir', 2]);
  });

  test('neither replaces nor is replaced by the other delivery', () => {
    const copying = { delivery: 'init-container' };
    assert.deepEqual(inject(inject(pod()), copying), inject(pod()));
    assert.deepEqual(inject(inject(pod(), copying)), inject(pod(), copying));
  });

  test('that the API server dropped counts as a missed injection', () => {
    const stored = inject(pod());
    assert.equal(missedInjection(stored), false);
    stored.spec.volumes = [TOKEN_VOLUME];
    stored.spec.containers[0].volumeMounts = [TOKEN_MOUNT];
    assert.equal(missedInjection(stored), true);
    // Kubernetes 1.30 drops only the unknown field, and defaults what is left.
    stored.spec.volumes.push({ name: 'lease-handoff-shim', emptyDir: {} });
    assert.equal(missedInjection(stored), true);
  });
});

describe("the init container's resources", () => {
  const big = { cpu: '2', memory: '4Gi' };
  const of = (app: object, ranges?: any[]) => installerResources(app, ranges).resources;

  test("are the app's while the LimitRanges are unknown", () => {
    const app = { requests: { ...big, 'ephemeral-storage': '50Mi' }, limits: big };
    assert.deepEqual(of(app), app);
  });

  test('are otherwise what the copy needs', () => {
    const small = { cpu: '200m', memory: '32Mi' };
    assert.deepEqual(of({ requests: big, limits: big }, []), { requests: small, limits: small });
    assert.deepEqual(of({ requests: big }, []), { requests: { cpu: '10m', memory: '16Mi' } });
    assert.equal(of({}, []), undefined);
  });

  test('include whatever a LimitRange would fill in', () => {
    const limits = { 'example.com/gpu': '0', 'example.com/fpga': '1' };
    const range = { type: 'Container', default: { 'example.com/gpu': '1' } };
    assert.deepEqual(of({ limits }, [range]), { limits: { 'example.com/gpu': '0' } });
  });

  test("never exceed the app's, and keep its QoS class, its ratio and the minimum that it meets", async () => {
    const whole = fc.integer({ min: 1, max: 5000 });
    const sizes = fc.tuple(whole, whole, whole).map((three) => three.sort((a, b) => a - b));
    const kinds = fc.constantFrom(['cpu', 'm'], ['memory', 'Mi'], ['memory', 'M']);
    let shrunk = 0;
    await fc.assert(
      fc.property(kinds, sizes, fc.boolean(), ([name, unit], [min, request, above], guaranteed) => {
        const limit = guaranteed ? request : above;
        const quantity = (n: number) => ({ [name]: `${n}${unit}` });
        const ours = of({ requests: quantity(request), limits: quantity(limit) }, [
          { type: 'Container', min: quantity(min) },
        ]);
        const [r, l] = [ours.requests, ours.limits].map(
          (list) => amountOf(list[name]) / amountOf(`1${unit}`),
        );
        const atMost = (a: number, b: number) => assert.ok(a <= b * (1 + 1e-12), `${a} > ${b}`);
        atMost(min, r);
        atMost(r, Math.min(request, l));
        atMost(l, limit);
        atMost(l / r, limit / request);
        atMost(Math.min(limit, 31), l);
        if (guaranteed) assert.equal(r, l);
        if (r < request - 1) shrunk++;
      }),
      { seed: 1, numRuns: 500 },
    );
    assert.ok(shrunk > 200, `only ${shrunk} shrank`);
  });
});

test('quantities are read in every notation', () => {
  assert.deepEqual(['1Ki', '1.5k', '500m', '1e3', '1E', 2].map(amountOf), [1024, 1500, 0.5, 1000, 1e18, 2]);
  assert.deepEqual(['', '1K', 'Mi', '1constructor', undefined].map(amountOf), Array(5).fill(NaN));
});
