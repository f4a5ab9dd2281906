/** The rules for names. Those for addresses are tested beside kubectl, which would have to look a name up. */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { proxyFor } from '../../../../src/cluster/client/proxy.ts';

const isProxied = (host, no_proxy) =>
  proxyFor(new URL(`https://${host}`), undefined, { HTTPS_PROXY: 'proxy.invalid:3128', no_proxy }) !==
  undefined;

test('NO_PROXY covers a domain and what is below it, and with a leading dot only what is below', () => {
  for (const rule of [
    'api.example.org',
    'EXAMPLE.org',
    '.example.org',
    '*.example.org',
    'x, example.org:443',
  ]) {
    assert.equal(isProxied('api.example.org', rule), false, rule);
  }
  for (const rule of ['', ',', 'ample.org', '.api.example.org', 'example.org:6443', 'example', '0.0.0.0/0']) {
    assert.equal(isProxied('api.example.org', rule), true, rule);
  }
  assert.equal(isProxied('localhost', ''), false);
});

test('an IPv6 address is covered in any spelling, with a port or by a range', () => {
  for (const rule of ['2001:db8:0::1', '[2001:db8::1]:443', '2001:db8::/32']) {
    assert.equal(isProxied('[2001:db8::1]', rule), false, rule);
  }
  assert.equal(isProxied('[2001:db8::1]', '[2001:db8::1]:80,2001:db9::/32'), true);
});

test('a proxy that cannot be used is named without its password', () => {
  assert.throws(
    () => proxyFor(new URL('https://a.invalid'), undefined, { HTTPS_PROXY: 'http://a:s3cret@' }),
    {
      message: 'HTTPS_PROXY is not an http, https or socks5 URL',
    },
  );
});
