import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { after, beforeEach, describe, it } from 'node:test';
import { connect, defaultNamespace } from '../../../../src/cluster/client/connect.ts';

const folder = mkdtempSync(join(tmpdir(), 'kubeconfig-'));
after(() => rmSync(folder, { recursive: true }));

function file(name, text) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}
const yaml = (name, { server = name, user = '{token: s3cret}', context = '' } = {}) => `apiVersion: v1
kind: Config
current-context: ${name}
clusters: [{name: ${name}, cluster: {server: "https://${server}.invalid", certificate-authority: ca.crt}}]
users: [{name: ${name}, user: ${user}}]
contexts: [{name: ${name}, context: {cluster: ${name}, user: ${name}${context}}}]
`;
const serverOf = (options = {}) => connect(options).config.getCurrentCluster()?.server;

describe('finding the cluster', () => {
  beforeEach(() => {
    process.env.HOME = folder;
    delete process.env.KUBECONFIG;
    delete process.env.KUBERNETES_SERVICE_HOST;
  });

  it('merges KUBECONFIG as kubectl does: the first wins, and missing or empty files are passed over', () => {
    const paths = [join(folder, 'none'), file('empty', ''), file('a', yaml('a')), file('b', yaml('b'))];
    process.env.KUBECONFIG = [...paths, '', file('again', yaml('a', { server: 'again' }))].join(delimiter);
    assert.equal(serverOf(), 'https://a.invalid');
    assert.equal(serverOf({ context: 'b' }), 'https://b.invalid');
    assert.equal(serverOf({ kubeconfig: file('c', yaml('c')) }), 'https://c.invalid');
  });

  it("does not take a later file's server for a cluster that an earlier file left unfinished", () => {
    const unfinished = yaml('a').replace('server: "https://a.invalid", ', '');
    process.env.KUBECONFIG = [file('unfinished', unfinished), file('again', yaml('a'))].join(delimiter);
    assert.throws(() => serverOf(), /no server for the cluster "a"/);
  });

  it('reads a file with a byte order mark and CRLF', () => {
    const kubeconfig = file('windows', `\ufeff${yaml('a').replaceAll('\n', '\r\n')}`);
    assert.equal(serverOf({ kubeconfig }), 'https://a.invalid');
  });

  it("takes each entry's relative paths from the folder of its own file", async () => {
    mkdirSync(join(folder, 'other'));
    for (const name of ['token', 'ca.crt', 'other/token', 'other/ca.crt']) file(name, name);
    const user = file('other/user', 'users: [{name: a, user: {tokenFile: token}}]');
    process.env.KUBECONFIG = [user, file('a', yaml('a'))].join(delimiter);
    const options = {};
    await connect().config.applyToHTTPSOptions(options);
    assert.deepEqual([options.headers.Authorization, String(options.ca)], ['Bearer other/token', 'ca.crt']);
  });

  it("does not take the pod's own cluster for a context that was asked for", () => {
    process.env.KUBERNETES_SERVICE_HOST = 'own.invalid';
    assert.throws(() => connect({ context: 'a' }), /no kubeconfig/);
  });

  it("uses the context's namespace, or else default", () => {
    const namespaceOf = (context) =>
      defaultNamespace(connect({ kubeconfig: file('n', yaml('a', { context })) }));
    assert.deepEqual([', namespace: apps', '', ', namespace: ""'].map(namespaceOf), [
      'apps',
      'default',
      'default',
    ]);
  });

  it('names what is wrong in one line, without quoting a credential', () => {
    const cases: [object, RegExp][] = [
      [{}, /^no kubeconfig at .*\.kube.config: set KUBECONFIG, or pass --kubeconfig$/],
      [{ kubeconfig: join(folder, 'none') }, /^cannot read the kubeconfig .*none: ENOENT.*$/],
      [{ kubeconfig: file('a', yaml('a')), context: 'x' }, /^the kubeconfig has no context "x"$/],
      [{ kubeconfig: file('empty', '') }, /^the kubeconfig has no current context.*$/],
      [
        { kubeconfig: file('bad', yaml('a', { user: '{token: s3cret' })) },
        /^cannot read the kubeconfig (?!.*s3cret).*$/,
      ],
    ];
    for (const [options, message] of cases) assert.throws(() => connect(options), { message });
  });
});
