import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import request from 'supertest';
import { parseConfig } from '../../../src/model/config/parse.ts';
import { planInjection } from '../../../src/inject/rules/plan.ts';
import { createApp } from '../../../src/webhook/app.ts';
import { container, pod, SHIM } from '../inject/pods.ts';
import { appOptions, review } from './reviews.ts';

const UNCHANGED = { uid: 'uid-1', allowed: true };

function serve(overrides = {}) {
  const options = { ...appOptions(), ...overrides };
  const app = createApp(options);
  const post = (body: object | string, route = '/mutate') => request(app).post(route).type('json').send(body);
  const answer = async (body: object | string, route?: string) =>
    (await post(body, route).expect(200)).body.response;
  return { ...options, app, post, answer };
}

describe('/mutate', () => {
  test('echoes the envelope, gives the patch with its type, and logs nothing', async () => {
    const { post, logged, registry } = serve();
    const patch = Buffer.from(JSON.stringify(planInjection(pod(), { shim: SHIM }).patch)).toString('base64');
    await post(review(), '/mutate?timeout=5s')
      .expect('Content-Type', 'application/json')
      .expect(200, {
        apiVersion: 'admission.k8s.io/v1',
        kind: 'AdmissionReview',
        response: { ...UNCHANGED, patchType: 'JSONPatch', patch },
      });
    assert.deepEqual(logged, []);
    assert.match(await registry.metrics(), /duration_seconds_count\{route="mutate",result="injected"\} 1/);
  });

  test('gives a pod with no label what its target asks for, whatever its annotations say', async () => {
    const { targets } = parseConfig(
      'targets: [{namespace: a-*, selector: {matchLabels: {app: x}}, election: pre-stop, wait: 90s}]',
    );
    const { answer } = serve({ targetsFor: async () => targets });
    const annotations = { 'lease-handoff.io/wait': '5s' };
    const object = { ...pod(), metadata: { labels: { app: 'x' }, annotations } };
    assert.deepEqual(
      await answer(review({ object, namespace: 'a-1' })),
      await answer(review({ object: pod({}, { 'lease-handoff.io/wait': '90s' }), namespace: 'a-1' })),
    );
    assert.deepEqual(await answer(review({ object, namespace: 'b' })), UNCHANGED);
  });

  test('gives a dry run the same answer', async () => {
    const { answer } = serve();
    assert.deepEqual(await answer(review({ dryRun: true })), await answer(review()));
  });

  test('changes only a pod, and only when it is created', async () => {
    const { answer } = serve();
    assert.deepEqual(await answer(review({ operation: 'UPDATE' })), UNCHANGED);
    assert.deepEqual(await answer(review({ kind: { kind: 'PodTemplate' } })), UNCHANGED);
  });

  test('warns, with neither patch nor type, of a pod that it skips', async () => {
    const { warnings, ...rest } = await serve().answer(review({ object: pod({}, {}, 'true') }));
    assert.deepEqual(rest, UNCHANGED);
    assert.match(
      warnings[0],
      /^lease-handoff: .*pre-stop, after-exit, observe or disabled.*\[unknown-mode\]$/,
    );
  });

  test('keeps a warning short and printable, with its code', async () => {
    const hook = { lifecycle: { preStop: { tcpSocket: {} } } };
    const object = pod({ containers: [container('a\n'.repeat(200), hook)] });
    const [warning] = (await serve().answer(review({ object }))).warnings;
    assert.match(warning, /^[ -~]{256}$/);
    assert.match(warning, /\[hook-not-wrappable\]$/);
  });

  const deep = `${'{"a":'.repeat(9000)}1${'}'.repeat(9000)}`;
  const withCpu = pod({ containers: [container('app', { resources: { limits: { cpu: 'CPU' } } })] });
  const failures = {
    'decided on': review({ object: pod({ containers: 7 }) }),
    encoded: JSON.stringify(review({ object: withCpu })).replace('"CPU"', deep),
  };
  for (const [name, body] of Object.entries(failures)) {
    test(`allows, with a warning, a pod that cannot be ${name}`, async () => {
      const { answer, logged } = serve();
      const { warnings, ...rest } = await answer(body);
      assert.deepEqual(rest, UNCHANGED);
      assert.match(warnings[0], /\[injection-failed\]$/);
      assert.match(logged.join(), /allowed a request unchanged/);
    });
  }
});

describe('/observe-delete', () => {
  const deletion = {
    operation: 'DELETE',
    object: null,
    oldObject: pod(),
    userInfo: { username: 'system:node:a' },
  };

  test('tells who deletes a pod, but not in a dry run', async (t) => {
    const onPodDelete = t.mock.fn();
    const { answer } = serve({ onPodDelete });
    for (const fields of [{ dryRun: true }, { operation: 'UPDATE' }, { oldObject: null }, {}]) {
      assert.deepEqual(await answer(review({ ...deletion, ...fields }), '/observe-delete'), UNCHANGED);
    }
    assert.deepEqual(
      onPodDelete.mock.calls.map((call) => call.arguments),
      [[JSON.parse(JSON.stringify(pod())), 'system:node:a']],
    );
  });

  test('allows the deletion if the listener throws', async () => {
    const { answer } = serve({ onPodDelete: () => assert.fail() });
    assert.deepEqual(await answer(review(deletion), '/observe-delete'), UNCHANGED);
  });
});

describe('what is no review', () => {
  const bodies = {
    'no body': '',
    'broken JSON': '{"a":',
    'a list': '[]',
    'a pod': pod(),
    v1beta1: { ...review(), apiVersion: 'admission.k8s.io/v1beta1' },
    'no uid': review({ uid: undefined }),
  };
  for (const [name, body] of Object.entries(bodies)) {
    test(`${name} gets 400`, async () =>
      void (await serve()
        .post(body)
        .expect(400, /^the body is not/)));
  }

  test('another type, charset or encoding is refused', async () => {
    const { post } = serve();
    const body = JSON.stringify(review());
    await post(body).type('text').expect(400);
    await post(body).type('application/json; charset=utf-16').expect(415);
    await post(body).set('Content-Encoding', 'gzip').expect(415);
  });

  test('neither the answer nor the log quotes it', async () => {
    const { post, logged } = serve();
    const { text } = await post('{"password": hunter2}').expect(400);
    assert.doesNotMatch(text + logged.join(), /hunter2/);
  });
});
