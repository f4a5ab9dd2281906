import assert from 'node:assert/strict';
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test, type TestContext } from 'node:test';
import { writeCertificates } from '../../../src/certs/folder.ts';
import { createCa } from '../../../src/certs/issue.ts';

function folder(t: TestContext) {
  const parent = mkdtempSync(join(tmpdir(), 'certs-'));
  t.after(() => rmSync(parent, { recursive: true }));
  const out = join(parent, 'a folder');
  const read = (name: string) => readFileSync(join(out, name), 'utf8');
  return {
    out,
    read,
    certificate: (name: string) => new X509Certificate(read(name)),
    put: (name: string, text: string) => writeFileSync(join(out, name), text),
    run: (options = {}) => writeCertificates({ namespace: 'ns', out, days: 365, caDays: 3650, ...options }),
  };
}

test("it issues a leaf for the Service's name from a CA, and keeps the keys private", (t) => {
  const { out, read, certificate, run } = folder(t);
  const namespace = 'n'.repeat(63);
  assert.equal(run({ namespace, caDays: 36_500 }).caIsNew, true);
  const [ca, leaf] = [certificate('ca.crt'), certificate('tls.crt')];
  assert.deepEqual(
    [ca.ca, leaf.ca, leaf.checkIssued(ca), leaf.verify(ca.publicKey)],
    [true, false, true, true],
  );
  assert.equal(leaf.subjectAltName, `DNS:lease-handoff.${namespace}.svc`);
  assert.ok(leaf.checkPrivateKey(createPrivateKey(read('tls.key'))));
  assert.ok(leaf.validFromDate.getTime() < Date.now() - 60_000, 'a slow clock accepts it');
  const daysLeft = ({ validToDate }: X509Certificate) => Math.round((+validToDate - Date.now()) / 86_400_000);
  assert.deepEqual([daysLeft(ca), daysLeft(leaf)], [36_500, 365]);
  assert.deepEqual(readdirSync(out).sort(), ['ca.crt', 'ca.key', 'tls.crt', 'tls.key']);
  for (const key of ['ca.key', 'tls.key']) assert.equal(statSync(join(out, key)).mode & 0o077, 0);
});

test('a renewal keeps the CA, also from a bundle that Windows saved, and does not outlive it', (t) => {
  const { read, put, certificate, run } = folder(t);
  run({ caDays: 30 });
  const [ca, old] = [certificate('ca.crt'), read('tls.crt')];
  const bundle = `\uFEFF${createCa(1).cert}${read('ca.crt')}`.replaceAll('\n', '\r\n');
  put('ca.crt', bundle);
  put('ca.key', `\uFEFF${read('ca.key').replaceAll('\n', '\r\n')}`);

  const { caIsNew, leafExpires } = run();
  assert.deepEqual([caIsNew, leafExpires, read('ca.crt')], [false, ca.validToDate, bundle]);
  assert.notEqual(read('tls.crt'), old);
  assert.ok(certificate('tls.crt').verify(ca.publicKey));
});

test('a CA that cannot be used is named, and no file changes', (t) => {
  const { out, read, put, run } = folder(t);
  run();
  const refused = (cause: RegExp) => {
    const before = readdirSync(out).map(read);
    assert.throws(run, cause);
    assert.deepEqual(readdirSync(out).map(read), before);
  };
  const expired = createCa(1, new Date('2020-01-01'));
  put('ca.key', expired.key);
  refused(/ca.crt holds no CA certificate for ca.key/);
  put('ca.crt', expired.cert);
  refused(/expired at 2020-01-02/);
  rmSync(join(out, 'ca.key'));
  refused(/ENOENT.*ca\.key.*empty folder/);
});
