import assert from 'node:assert/strict';
import { generateKeyPairSync, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test, type TestContext } from 'node:test';
import { createCa, issueLeaf } from '../../../src/cli/certs/issue.ts';
import { startWebhook } from '../../../src/webhook/server.ts';
import { ecdsaPair } from '../cli/certs/ecdsa.ts';
import { appOptions, review } from './reviews.ts';

const ca = createCa(10);
const [first, second] = [issueLeaf(ca, 'ns', 1), issueLeaf(ca, 'ns', 2)];
const serial = ({ cert }: { cert: string }) => new X509Certificate(cert).serialNumber;
const expiry = ({ cert }: { cert: string }) => Date.parse(new X509Certificate(cert).validTo) / 1000;
const PATIENT = { timeout: 30_000, interval: 20 };

/** A folder that is updated as the kubelet updates a Secret: by swapping one link. */
function secretVolume(t: TestContext) {
  const folder = mkdtempSync(join(tmpdir(), 'tls-'));
  t.after(() => rmSync(folder, { recursive: true }));
  for (const name of ['tls.crt', 'tls.key', 'ca.crt']) symlinkSync(`..data/${name}`, join(folder, name));
  let version = 0;
  const write = ({ cert, key }: { cert: string; key: string }, bundle = ca.cert) => {
    const data = join(folder, `..${++version}`);
    mkdirSync(data);
    writeFileSync(join(data, 'tls.crt'), cert);
    writeFileSync(join(data, 'tls.key'), key);
    if (bundle) writeFileSync(join(data, 'ca.crt'), bundle);
    symlinkSync(data, join(folder, '..next'));
    renameSync(join(folder, '..next'), join(folder, '..data'));
  };
  return {
    write,
    options: { ...appOptions(), tlsDir: folder, host: '127.0.0.1', port: 0, reloadIntervalMs: 20 },
  };
}

async function start(t: TestContext, pair = first, trusted = ca.cert) {
  const { write, options } = secretVolume(t);
  write(pair, trusted);
  const webhook = await startWebhook(options);
  let drained: Promise<void> | undefined;
  const drain = (delayMs: number) => (drained ??= webhook.drain(delayMs));
  t.after(() => drain(0));

  const open = (agent = new Agent()) =>
    request({
      ...{ host: '127.0.0.1', port: webhook.port, servername: 'lease-handoff.ns.svc', ca: trusted, agent },
      ...{ method: 'POST', path: '/mutate', headers: { 'content-type': 'application/json' } },
    });
  const finish = async (call: ReturnType<typeof open>) => {
    const [response] = await once(call.end(JSON.stringify(review())), 'response');
    const served = response.socket.getPeerCertificate().serialNumber;
    assert.equal(JSON.parse(await text(response)).response.allowed, true);
    return { served, headers: response.headers, reused: call.reusedSocket };
  };
  const call = (agent?: Agent) => finish(open(agent));
  return { write, drain, open, finish, call, metrics: () => options.registry.metrics() };
}

test('it follows a renewed Secret, and keeps the last good pair', async (t) => {
  const { write, call, metrics } = await start(t);
  assert.equal((await call()).served, serial(first));

  write({ cert: second.cert, key: first.key });
  await t.waitFor(async () => assert.match(await metrics(), /reload_failures_total [1-9]/), PATIENT);
  assert.equal((await call()).served, serial(first));

  write(second, createCa(1).cert + ca.cert);
  await t.waitFor(async () => assert.equal((await call()).served, serial(second)), PATIENT);
  assert.ok((await metrics()).includes(`{certificate="leaf"} ${expiry(second)}\n`));
  assert.ok((await metrics()).includes(`{certificate="ca"} ${expiry(ca)}\n`));
});

test('a damaged or missing ca.crt does not hold up a renewal', async (t) => {
  const { write, call } = await start(t);
  write(second, '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n');
  await t.waitFor(async () => assert.equal((await call()).served, serial(second)), PATIENT);
  write(first, '');
  await t.waitFor(async () => assert.equal((await call()).served, serial(first)), PATIENT);
});

test('it serves an ECDSA certificate', async (t) => {
  const pair = ecdsaPair(ca, first);
  assert.equal((await (await start(t, pair)).call()).served, serial(pair));
});

test('it does not start with an unusable pair', async (t) => {
  const { write, options } = secretVolume(t);
  await assert.rejects(startWebhook(options), /cannot use the certificate in .*ENOENT/);
  write({ cert: '', key: first.key });
  await assert.rejects(startWebhook(options), /tls.crt holds no PEM certificate/);
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  write({ cert: first.cert, key: String(privateKey.export({ type: 'pkcs8', format: 'pem' })) });
  await assert.rejects(startWebhook(options), /tls.key is not the key of tls.crt/);
});

test("it keeps an idle connection for longer than the API server's 90 s", async (t) => {
  const { headers } = await (await start(t)).call(new Agent({ keepAlive: true }));
  assert.ok(Number(/timeout=(\d+)/.exec(headers['keep-alive'])?.[1]) > 90);
});

test('a drain goes on serving, closes each connection after its answer, and then stops', async (t) => {
  const { call, drain } = await start(t);
  const agent = new Agent({ keepAlive: true });
  await call(agent);

  const drained = drain(3000);
  const [old, fresh] = await Promise.all([call(agent), call(new Agent({ keepAlive: true }))]);
  assert.deepEqual([old.reused, old.headers.connection, fresh.headers.connection], [true, 'close', 'close']);
  await drained;
  await assert.rejects(call(), { code: 'ECONNREFUSED' });
});

test('a drain answers a call that is under way, and does not wait for ever for one that is stuck', async (t) => {
  const { open, finish, drain } = await start(t);
  const [slow, stuck] = [open(), open()];
  const cut = once(stuck, 'error');
  await Promise.all(
    [slow, stuck].map((call) => {
      call.setHeader('Expect', '100-continue').flushHeaders();
      return once(call, 'continue');
    }),
  );
  const drained = drain(0);
  await new Promise((resolve) => setTimeout(resolve, 50));
  await finish(slow);
  await drained;
  assert.equal((await cut)[0].code, 'ECONNRESET');
});
