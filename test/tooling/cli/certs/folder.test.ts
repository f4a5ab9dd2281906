import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test, type TestContext } from 'node:test';
import forge from 'node-forge';
import { writeCertificates } from '../../../../src/cli/certs/folder.ts';
import { createCa } from '../../../../src/cli/certs/issue.ts';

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

for (const [kind, subject, strings] of [
  ['is not ASCII', '/O=Müller & Söhne/CN=认证中心', 'utf8only'],
  ['is in the older string types', '/O=Müller/CN=认证中心', 'default'],
  ['has two values in one part', '/O=Example+OU=Platform/DC=org/CN=ca', 'utf8only'],
]) {
  test(`a leaf names its issuer byte for byte, under a CA whose name ${kind}`, (t) => {
    const { out, put, certificate, run } = folder(t);
    mkdirSync(out);
    put('openssl.cnf', `[req]\nstring_mask=${strings}\ndistinguished_name=name\n[name]\n`);
    const openssl = (words: string, ...more: string[]) =>
      execFileSync('openssl', [...words.split(' '), ...more], { cwd: out, stdio: 'pipe' });
    openssl(
      'req -x509 -config openssl.cnf -utf8 -nodes -newkey rsa:2048 -keyout ca.key -out ca.crt',
      ...['-addext', 'basicConstraints=critical,CA:true', '-subj', subject],
    );
    run();
    openssl('verify -purpose sslserver -CAfile ca.crt tls.crt');
    // OpenSSL compares names loosely. Go, and so the API server, compares their bytes.
    const [ca, leaf] = ['ca.crt', 'tls.crt'].map((name) => {
      const [body] = forge.asn1.fromDer(certificate(name).raw.toString('binary')).value;
      return { issuer: body.value[3], subject: body.value[5] };
    });
    assert.deepEqual(leaf.issuer, ca.subject);
  });
}
