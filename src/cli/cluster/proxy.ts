// The proxy that the environment asks for, by the rules of Go and so of kubectl.
import { BlockList, isIP } from 'node:net';
import { urlToHttpOptions } from 'node:url';
import { getProxyForUrl } from 'proxy-from-env';
import type { Environment } from '../../shared/environment.ts';
import { parseProxyUrl } from '../../shared/kube/access/proxy-url.ts';

const LOOPBACK = ['127.0.0.0/8', '::1'];

/** Entries that are neither an address nor a CIDR range match nothing. */
function isInRanges(address: string, entries: readonly string[]): boolean {
  const familyOf = (each: string): 'ipv4' | 'ipv6' => (isIP(each) === 6 ? 'ipv6' : 'ipv4');
  const ranges = new BlockList();
  for (const entry of entries) {
    const [, network = '', prefix] = /^([^/]+)(?:\/(\d+))?$/.exec(entry) ?? [];
    const bits = isIP(network) === 6 ? 128 : 32;
    const length = Number(prefix ?? bits);
    if (isIP(network) && length <= bits) ranges.addSubnet(network, length, familyOf(network));
  }
  return ranges.check(address, familyOf(address));
}

/**
 * The library matches NO_PROXY's names, ports and wildcards, and reads `process.env` for that. Go also exempts
 * loopback, CIDR ranges and whatever lies under a listed domain.
 */
function isExempt(server: URL, env: Environment): boolean {
  const host = urlToHttpOptions(server).hostname ?? '';
  const isListed = (name: string): boolean => getProxyForUrl(`${server.protocol}//${name}:${server.port}`) === '';
  if (isIP(host)) {
    const entries = (env.text('NO_PROXY') ?? env.text('no_proxy') ?? '').split(/[\s,]+/);
    return isInRanges(host, [...LOOPBACK, ...entries]) || isListed(server.hostname);
  }
  const domains = host.split('.').map((_, index, labels) => labels.slice(index).join('.'));
  return host === 'localhost' || domains.filter(Boolean).some(isListed);
}

/** Unlike the library, Go prefers the variable in capitals, ignores ALL_PROXY, and takes a bare host for http. */
export function proxyFromEnvironment(server: URL, env: Environment): URL | undefined {
  const name = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = env.text(name) ?? env.text(name.toLowerCase());
  if (!proxy || isExempt(server, env)) return undefined;
  return parseProxyUrl(proxy.includes('://') ? proxy : `http://${proxy}`, name);
}
