/** Each case gives one kubeconfig to the real kubectl, to a call and to a watch. All three must arrive alike. */
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { networkInterfaces, tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, describe, it } from 'node:test';
import { promisify } from 'node:util';
import { connect } from '../../src/cluster/client/connect.ts';
import { cached, hashOf } from '../lab/cache.ts';
import { ROOT } from '../lab/settings.ts';
import { apiServer, httpProxy, selfSigned, socksProxy } from './kubectl/servers.ts';

const run = promisify(execFile);
const environment = join(import.meta.dirname, 'kubectl/environment.yml');
const tools = await cached('kubectl', hashOf([environment]), (into) =>
  run(join(ROOT, 'test/conda-env'), [environment, join(into, 'env')]),
);

const folder = mkdtempSync(join(tmpdir(), 'kubectl-'));
after(() => rmSync(folder, { recursive: true }));
const kubeconfig = join(folder, 'config');
const pair = selfSigned(folder, 'server', 'IP:127.0.0.1,IP:0.0.0.0,IP:::1,DNS:localhost');
const jane = selfSigned(folder, 'jane');
const TRUST = { 'certificate-authority': 'server.crt' };
const TOKEN = { authorization: ['Bearer t'] };

/** It is not loopback to Go, so the environment's proxy applies, yet without one it leads to this machine. */
const REMOTE = '0.0.0.0';

function configure({ cluster, user = { token: 't' }, env = {} }) {
  const config = {
    clusters: [
      { name: 'c', cluster },
      { name: 'unfinished', cluster: { server: '' } },
    ],
    users: [{ name: 'u', user }],
    contexts: [{ name: 'c', context: { cluster: 'c', user: user ? 'u' : '' } }],
    'current-context': 'c',
  };
  writeFileSync(kubeconfig, JSON.stringify(config));
  process.env = { PATH: process.env.PATH, HOME: folder, ...env };
}

async function withApi(use) {
  const api = connect({ kubeconfig });
  await use(api).finally(() => api.close());
}

const CLIENTS = {
  kubectl() {
    const running = run(join(tools, 'env/bin/kubectl'), ['--kubeconfig', kubeconfig, 'get', '--raw', '/x']);
    // With no credential it asks for a name and a password.
    running.child.stdin.on('error', () => {}).end('asked\nasked\n');
    return running;
  },
  call: () => withApi((api) => api.get('/x')),
  watch: () => withApi((api) => Array.fromAsync(api.watch('/x', {}, new AbortController().signal, () => {}))),
};

/** `seen` takes what the servers have noted since it was last called. */
async function allArrive(settings, seen, expected) {
  configure(settings);
  for (const [name, client] of Object.entries(CLIENTS)) {
    await client();
    assert.deepEqual({ [name]: seen() }, { [name]: expected });
  }
}

async function allFail(settings, { callers }, message) {
  configure(settings);
  await assert.rejects(CLIENTS.kubectl);
  await assert.rejects(CLIENTS.call, message);
  await assert.rejects(CLIENTS.watch, message);
  assert.deepEqual(callers, []);
}

async function secure(t, extra = {}) {
  const server = await apiServer(t, pair);
  const cluster = { server: `https://127.0.0.1:${server.port}`, ...TRUST, ...extra };
  return { ...server, cluster, seen: () => server.callers.splice(0) };
}

describe('the server', () => {
  for (const scheme of ['http://', '']) {
    it(`${scheme}host:port is called in the clear, with no credential`, async (t) => {
      const { port, callers } = await apiServer(t);
      const settings = {
        cluster: { server: `${scheme}127.0.0.1:${port}` },
        user: { token: 't', as: 'jane' },
      };
      await allArrive(settings, () => callers.splice(0), [{ 'impersonate-user': ['jane'] }]);
    });
  }

  const hasIpv6 = Object.values(networkInterfaces())
    .flat()
    .some(({ address }) => address === '::1');
  it('an IPv6 address is matched against the certificate', { skip: !hasIpv6 && 'no IPv6' }, async (t) => {
    const { port, callers } = await apiServer(t, pair, '::1');
    await allArrive({ cluster: { server: `https://[0::1]:${port}`, ...TRUST } }, () => callers.splice(0), [
      TOKEN,
    ]);
    const stranger = await apiServer(t, jane, '::1');
    const cluster = { server: `https://[::1]:${stranger.port}`, 'certificate-authority': 'jane.crt' };
    await allFail({ cluster }, stranger, /not for ::1, but for DNS:jane/);
  });

  it('tls-server-name is the name that must match, be it an address', async (t) => {
    const { cluster, seen, callers } = await secure(t);
    const named = (name) => ({ cluster: { ...cluster, 'tls-server-name': name } });
    for (const name of ['localhost', '::1']) await allArrive(named(name), seen, [TOKEN]);
    for (const name of ['other', '::2']) await allFail(named(name), { callers }, new RegExp(name));
  });

  it('an unknown CA is refused, unless the check is turned off', async (t) => {
    const { cluster, seen, callers } = await secure(t, { 'certificate-authority': undefined });
    await allFail({ cluster }, { callers }, /self-signed/);
    await allArrive({ cluster: { ...cluster, 'insecure-skip-tls-verify': true } }, seen, [TOKEN]);
  });

  it('a context with no user still trusts the CA, and calls share a connection', async (t) => {
    const { cluster, sockets, seen } = await secure(t);
    configure({ cluster, user: null });
    await withApi(async (api) => [await api.get('/x'), await api.get('/x')]);
    assert.deepEqual([seen(), sockets.size], [[{}, {}], 1]);
  });
});

describe('the user', () => {
  it('a client certificate, and a password', async (t) => {
    const { cluster, seen } = await secure(t);
    const user = { 'client-certificate': 'jane.crt', 'client-key-data': btoa(jane.key) };
    await allArrive({ cluster, user }, seen, [{ certificate: 'jane' }]);
    const basic = { authorization: [`Basic ${btoa('a:b')}`] };
    await allArrive({ cluster, user: { username: 'a', password: 'b' } }, seen, [basic]);
  });

  it('a tokenFile wins over a token, and token-file is no field', async (t) => {
    const { cluster, seen, callers } = await secure(t);
    writeFileSync(join(folder, 'token'), 't\n');
    await allArrive({ cluster, user: { token: 'other', tokenFile: 'token' } }, seen, [TOKEN]);
    const certificate = { 'client-certificate': 'jane.crt', 'client-key': 'jane.key' };
    const user = { ...certificate, 'token-file': join(folder, 'token') };
    await allArrive({ cluster, user }, seen, [{ certificate: 'jane' }]);
    await allFail({ cluster, user: { tokenFile: 'none' } }, { callers }, /tokenFile .*none is missing/);
  });

  it('an auth provider that gives nothing does not make the call anonymous', async (t) => {
    const { cluster, callers } = await secure(t);
    await allFail(
      { cluster, user: { 'auth-provider': { name: 'other' } } },
      { callers },
      /provider other gave neither/,
    );
  });

  it('as, with its UID, groups and extras', async (t) => {
    const { cluster, seen, callers } = await secure(t);
    const user = {
      token: 't',
      as: 'Zoë 李',
      'as-uid': '7',
      'as-groups': ['a, b', 'c'],
      'as-user-extra': { 'example.org/(Scope)': ['x', 'y'] },
    };
    await allArrive({ cluster, user }, seen, [
      {
        ...TOKEN,
        'impersonate-user': [Buffer.from('Zoë 李').toString('latin1')],
        'impersonate-uid': ['7'],
        'impersonate-group': ['a, b', 'c'],
        'impersonate-extra-example.org%2f%28scope%29': ['x', 'y'],
      },
    ]);
    await withApi((api) => api.get('/x', { headers: { 'Impersonate-User': 'other' } }));
    assert.deepEqual(seen(), [{ ...TOKEN, 'impersonate-user': ['other'] }], "a call's own replaces it whole");
    await allFail({ cluster, user: { token: 't', 'as-groups': ['a'] } }, { callers }, /need a user/);
  });
});

describe('proxies', () => {
  async function behind(t, startProxy, { host = REMOTE } = {}) {
    const { port, callers } = await apiServer(t, pair);
    const proxy = await startProxy(t, port);
    const cluster = { server: `https://${host}:${port}`, ...TRUST };
    const seen = () => [...proxy.asked.splice(0), ...callers.splice(0)];
    return { cluster, seen, port, address: `127.0.0.1:${proxy.port}` };
  }

  it('HTTPS_PROXY, in either case, with or without a scheme and a password', async (t) => {
    const { cluster, seen, address } = await behind(t, httpProxy);
    await allArrive({ cluster, env: { https_proxy: address } }, seen, [`CONNECT ${REMOTE}`, TOKEN]);
    const env = { HTTPS_PROXY: `http://a:p%40ss@${address}`, https_proxy: address };
    await allArrive({ cluster, env }, seen, [`CONNECT ${REMOTE} Basic ${btoa('a:p@ss')}`, TOKEN]);
    await allArrive({ cluster, env: { HTTP_PROXY: address, ALL_PROXY: address } }, seen, [TOKEN]);
  });

  it('NO_PROXY, by address, port and range', async (t) => {
    const { cluster, seen, address, port } = await behind(t, httpProxy);
    const except = (NO_PROXY) => ({ cluster, env: { HTTPS_PROXY: address, NO_PROXY } });
    for (const rule of ['*', `a, ${REMOTE}:${port}`, '0.0.0.0/8'])
      await allArrive(except(rule), seen, [TOKEN]);
    await allArrive(except(`${REMOTE}:1,10.0.0.0/8,.0,::/0,0.0.0.0/33`), seen, [`CONNECT ${REMOTE}`, TOKEN]);
  });

  it('loopback is spared the environment’s proxy, but not proxy-url, which NO_PROXY does not stop', async (t) => {
    const { cluster, seen, address } = await behind(t, httpProxy, { host: '127.0.0.1' });
    await allArrive({ cluster, env: { HTTPS_PROXY: address } }, seen, [TOKEN]);
    const settings = { cluster: { ...cluster, 'proxy-url': `http://${address}` }, env: { NO_PROXY: '*' } };
    await allArrive(settings, seen, ['CONNECT 127.0.0.1', TOKEN]);
  });

  it('a proxy that speaks TLS, to a server at an IPv6 address', async (t) => {
    const { cluster, seen, address } = await behind(t, (_, port) => httpProxy(t, port, pair), {
      host: '[::1]',
    });
    await allArrive({ cluster: { ...cluster, 'proxy-url': `https://${address}` } }, seen, [
      'CONNECT [::1]',
      TOKEN,
    ]);
  });

  it('a SOCKS proxy resolves the name itself', async (t) => {
    const { cluster, seen, address } = await behind(t, socksProxy, { host: 'localhost' });
    await allArrive({ cluster: { ...cluster, 'proxy-url': `socks5://${address}` } }, seen, [
      'SOCKS localhost',
      TOKEN,
    ]);
  });

  it('the server is still verified, and a proxy-url that is none is refused', async (t) => {
    const { cluster, address } = await behind(t, httpProxy);
    const through = (url) => ({ cluster: { ...cluster, 'proxy-url': url, 'tls-server-name': 'other' } });
    await allFail(through(`http://${address}`), { callers: [] }, /other.* is not in the cert/);
    await allFail(
      through(`ftp://${address}`),
      { callers: [] },
      /proxy-url is not an http, https or socks5 URL/,
    );
  });
});

describe('credential plugins', () => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const log = join(folder, 'runs');
  const script = `#!/bin/sh\nprintf '%s\\n' "$KUBERNETES_EXEC_INFO" >>"$LOG"\nprintf %s "$1"\nexit "\${2:-0}"\n`;
  writeFileSync(join(folder, 'plugin'), script, { mode: 0o755 });

  function plugin(status, settings = {}) {
    writeFileSync(log, '');
    const args = [JSON.stringify({ kind: 'ExecCredential', apiVersion, status })];
    const env = [{ name: 'LOG', value: log }];
    return {
      exec: { apiVersion, command: './plugin', interactiveMode: 'IfAvailable', args, env, ...settings },
    };
  }
  function runs() {
    const lines = readFileSync(log, 'utf8').split('\n').filter(Boolean);
    writeFileSync(log, '');
    return lines.map((line) => JSON.parse(line));
  }

  it('is found beside the kubeconfig, and told what it asks about the cluster', async (t) => {
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a' } }];
    const { cluster, seen } = await secure(t, { extensions });
    const told = {
      server: cluster.server,
      'certificate-authority-data': btoa(pair.cert),
      config: { audience: 'a' },
    };
    const user = plugin({ token: 't' }, { provideClusterInfo: true });
    await allArrive({ cluster, user }, () => [...runs(), ...seen()], [
      { kind: 'ExecCredential', apiVersion, spec: { interactive: false, cluster: told } },
      TOKEN,
    ]);
  });

  it('may give a certificate, and is not run if the file has a token', async (t) => {
    const { cluster, seen } = await secure(t);
    const user = plugin({ clientCertificateData: jane.cert, clientKeyData: jane.key });
    await allArrive({ cluster, user }, () => [runs().length, ...seen()], [1, { certificate: 'jane' }]);
    await allArrive({ cluster, user: { ...user, token: 't' } }, () => [runs().length, ...seen()], [0, TOKEN]);
  });

  it('one that fails is named, and no call goes out without it', async (t) => {
    const { cluster, callers } = await secure(t);
    for (const [status, settings, message] of [
      [{}, { command: 'no-such-plugin', installHint: 'Get it.' }, /no-such-plugin cannot be started.*Get it/],
      [{}, { args: ['', '3'] }, /plugin failed/],
      [{}, { args: ['s3cret'] }, /printed no ExecCredential in JSON$/],
      [{}, {}, /neither a token nor a certificate/],
      [{ clientKeyData: jane.key }, {}, /neither a token nor a certificate/],
    ]) {
      await allFail({ cluster, user: plugin(status, settings) }, { callers }, message);
    }
  });

  it('runs once for many calls, and again when its credential has expired or was refused', async (t) => {
    const { cluster } = await secure(t);
    for (const [status, expected] of [
      [{ token: 't', expirationTimestamp: '2999-01-01T00:00:00Z' }, 1],
      [{ token: 't', expirationTimestamp: '2001-01-01T00:00:00+01:00' }, 2],
      [{ token: 'revoked' }, 2],
    ]) {
      configure({ cluster, user: plugin(status) });
      await withApi(async (api) => {
        for (let round = 0; round < 2; round++) await Promise.allSettled([api.get('/x'), api.get('/x')]);
      });
      assert.equal(runs().length, expected, JSON.stringify(status));
    }
  });

  it('may show a login prompt', async (t) => {
    const { cluster } = await secure(t);
    configure({ cluster, user: plugin({}, { command: 'sh', args: ['-c', 'echo Log in >&2'] }) });
    const write = t.mock.method(process.stderr, 'write', () => true);
    await assert.rejects(CLIENTS.call);
    assert.match(write.mock.calls.map((call) => call.arguments[0]).join(), /Log in/);
  });

  it('does not stretch the time that a caller has set', async (t) => {
    const { cluster } = await secure(t);
    configure({ cluster, user: plugin({}, { command: 'sleep', args: ['0.5'] }) });
    await assert.rejects(
      withApi((api) => api.get('/x', { timeoutMs: 1 })),
      { name: 'AbortError' },
    );
  });
});
