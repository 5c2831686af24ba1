import { UsageError } from '../../errors.ts';

const SCHEMES = ['http:', 'https:', 'socks5:', 'socks5h:'];

/** The text is not quoted, since it may hold a password. `origin` says where it was written. */
export function parseProxyUrl(text: string, origin: string): URL {
  const url = URL.parse(text);
  if (url?.hostname && SCHEMES.includes(url.protocol)) return url;
  throw new UsageError(`${origin} is not an http, https or socks5 URL`);
}
