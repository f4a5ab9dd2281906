/**
 * Picks the proxy that kubectl would use. @kubernetes/client-node 2.0.2 reads only the kubeconfig's `proxy-url`,
 * and Go's rules for NO_PROXY, such as CIDR ranges, differ from those of Node and of the usual packages.
 */
import { BlockList, isIP } from 'node:net';

const SCHEMES = ['http:', 'https:', 'socks5:', 'socks5h:', 'socks4:', 'socks4a:', 'socks:'];
const NEVER_PROXIED = ['127.0.0.0/8', '::1'];

/** The kubeconfig's `proxy-url` always counts. The environment's proxy is not for loopback, or for NO_PROXY. */
export function proxyFor(server: URL, proxyUrl: string | undefined, env: NodeJS.ProcessEnv): URL | undefined {
  if (proxyUrl) return parseProxy(proxyUrl, "the kubeconfig's proxy-url");
  const read = (name: string): string => env[name] || env[name.toLowerCase()] || '';
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = read(variable);
  if (!proxy || server.hostname === 'localhost') return undefined;
  const exceptions = [...NEVER_PROXIED, ...read('NO_PROXY').toLowerCase().split(',')];
  if (exceptions.some((rule) => covers(rule.trim(), server))) return undefined;
  return parseProxy(proxy.includes('://') ? proxy : `http://${proxy}`, variable);
}

/** A URL's host, without the brackets of an IPv6 address. */
export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|]$/g, '');
}

/** The error does not quote the URL, which may hold a password. */
function parseProxy(text: string, source: string): URL {
  const url = URL.parse(text);
  if (url?.hostname && SCHEMES.includes(url.protocol)) return url;
  throw new Error(`${source} is not an http, https or socks5 URL`);
}

function covers(rule: string, server: URL): boolean {
  if (rule === '*') return true;
  const [, bracketed, plain, port] = /^(?:\[(.+)]|([^:]+)):(\d+)$/.exec(rule) ?? [];
  if (port && port !== (server.port || (server.protocol === 'https:' ? '443' : '80'))) return false;
  const [pattern, host] = [bracketed ?? plain ?? rule, hostOf(server)];
  if (isIP(host)) return coversAddress(pattern, host);
  // `.example.com` covers only subdomains, and `example.com` covers that name too.
  const domain = pattern.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : domain !== '' && `.${host}`.endsWith(`.${domain}`);
}

function coversAddress(pattern: string, address: string): boolean {
  const version = isIP(address);
  const [family, length] = version === 6 ? (['ipv6', 128] as const) : (['ipv4', 32] as const);
  const [, network = '', prefix = length] = /^([^/]+)(?:\/(\d+))?$/.exec(pattern) ?? [];
  if (isIP(network) !== version || Number(prefix) > length) return false;
  const range = new BlockList();
  range.addSubnet(network, Number(prefix), family);
  return range.check(address, family);
}
