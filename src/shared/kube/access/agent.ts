// The pool of connections to the API server.
import { Agent as PlainAgent } from 'node:http';
import { Agent as TlsAgent } from 'node:https';
import { isIP } from 'node:net';
import { type ConnectionOptions, checkServerIdentity, createSecureContext, type SecureContext } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import { UsageError } from '../../errors.ts';
import type { KubeContext } from './context.ts';
import type { Certificates } from './credentials.ts';

/** Given certificates and not a context, an agent would copy them into a pool's name for every request. */
function secureContextOf(certificates: Certificates): SecureContext {
  try {
    // Go trusts every certificate in a CA file. By default, OpenSSL trusts only roots.
    return createSecureContext({ ...certificates, allowPartialTrustChain: true });
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new UsageError(`the client certificate and its key are not a valid pair in PEM (${code})`);
  }
}

export async function agentFor(
  { server, proxy, cluster }: KubeContext,
  certificates: Certificates,
): Promise<PlainAgent> {
  const secureContext = secureContextOf(certificates);
  const tlsTo = (peer: URL): ConnectionOptions => {
    const name = cluster['tls-server-name'] || (urlToHttpOptions(peer).hostname ?? '');
    return {
      secureContext,
      // TLS has no way to send an address as the name, and in a tunnel Node would then check the proxy's.
      servername: isIP(name) ? '' : name,
      checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
      ...(cluster['insecure-skip-tls-verify'] && { rejectUnauthorized: false }),
    };
  };
  // kubectl, too, judges an https proxy by the cluster's TLS settings.
  if (proxy) return (await import('./proxy-agent.ts')).proxyAgent(proxy, server, tlsTo);
  return server.protocol === 'http:'
    ? new PlainAgent({ keepAlive: true })
    : new TlsAgent({ ...tlsTo(server), keepAlive: true });
}
