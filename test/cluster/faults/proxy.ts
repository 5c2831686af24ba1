// A loopback proxy in front of the real API server. It passes everything on, except what a test tells it to spoil.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { Agent, createServer, request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { cluster } from '../../support/cluster.ts';
import { KEEP_ALIVE } from '../../support/kube.ts';

export interface Call {
  method: string;
  url: URL;
  isWatch: boolean;
  isLease: boolean;
  startedAt: number;
  /** When the proxy began to reply. */
  answeredAt?: number;
  /** For a watch that the API server ends with an error, the code of that error. */
  code?: number;
}

export interface Fault {
  /** The request waits in the proxy until this resolves, and goes on even if its sender has given up. */
  delay?: Promise<unknown>;
  /** Runs when the API server has answered. The reply waits in the proxy until it resolves. */
  beforeReply?: () => Promise<unknown>;
  /** The request never reaches the API server. */
  refuse?: { code: number; retryAfter?: number };
  /** The API server carries the request out, and the connection breaks before the reply. */
  dropReply?: boolean;
}

export type Rule = (call: Call) => Fault | false | undefined;

export const FOREVER = new Promise(() => {});

/** A delay that lasts until `release` is called. */
export function hold() {
  let release = () => {};
  const held = new Promise<void>((resolve) => (release = resolve));
  return { held, release };
}

export class ApiProxy {
  readonly calls: Call[] = [];
  /** Sees each request first, and may change its URL. */
  rule: Rule | undefined;
  private readonly agent = new Agent({ ...KEEP_ALIVE, ca: cluster.ca });
  private readonly watches = new Map<ServerResponse, { upstream: IncomingMessage; url: URL }>();
  private readonly server = createServer(
    // With the API server's own key pair, the syncer trusts it as it is.
    { cert: cluster.ca, key: readFileSync(join(dirname(cluster.kubeconfig), 'certificates/apiserver.key')) },
    (incoming, reply) => void this.serve(incoming, reply).catch(() => reply.destroy()),
  );

  async listen() {
    this.server.keepAliveTimeout = 0;
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    return `https://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** Attempts to write anything but the Lease. */
  get writes() {
    return this.calls.filter(({ method, isLease }) => method !== 'GET' && !isLease);
  }

  get openWatches() {
    return this.watches.size;
  }

  /** The open watches, of one resource or of all, stay open and never say another word. */
  silenceWatches(resource = '') {
    for (const [reply, { upstream, url }] of this.watches) {
      if (!url.pathname.endsWith(resource)) continue;
      upstream.unpipe(reply).removeAllListeners('close').destroy();
      this.watches.delete(reply);
    }
  }

  cutWatches() {
    for (const reply of this.watches.keys()) reply.destroy();
  }

  /** Also breaks the watches that were silenced. */
  dropConnections() {
    this.server.closeAllConnections();
  }

  close() {
    this.server.close().closeAllConnections();
    this.agent.destroy();
  }

  private async serve(incoming: IncomingMessage, reply: ServerResponse) {
    const url = new URL(incoming.url!, cluster.server);
    const call: Call = {
      method: incoming.method!,
      url,
      isWatch: url.searchParams.has('watch'),
      isLease: url.pathname.includes('/leases'),
      startedAt: Date.now(),
    };
    this.calls.push(call);
    const fault = this.rule?.(call) || {};
    const body = await buffer(incoming);
    await fault.delay;

    if (fault.refuse) {
      const { code, retryAfter } = fault.refuse;
      Object.assign(call, { code, answeredAt: Date.now() });
      reply.writeHead(code, retryAfter ? { 'Retry-After': retryAfter } : {}).end('refused by the proxy');
      return;
    }

    const upstream = await new Promise<IncomingMessage>((resolve, reject) => {
      const options = { method: call.method, headers: incoming.headers, agent: this.agent };
      request(url, options, resolve).on('error', reject).end(body);
    });
    upstream.on('error', () => {}).on('close', () => upstream.complete || reply.destroy());
    if (fault.beforeReply) await fault.beforeReply();
    Object.assign(call, { code: upstream.statusCode, answeredAt: Date.now() });
    if (fault.dropReply || reply.destroyed) {
      upstream.destroy();
      reply.destroy();
      return;
    }

    reply.writeHead(upstream.statusCode!, upstream.headers).flushHeaders();
    reply.on('close', () => {
      this.watches.delete(reply);
      if (!upstream.complete) upstream.destroy();
    });
    upstream.pipe(reply);
    if (!call.isWatch) return;
    this.watches.set(reply, { upstream, url });
    upstream.on('data', (chunk) => {
      const code = /"type":"ERROR".*"code":(\d+)/.exec(chunk)?.[1];
      if (code) call.code = Number(code);
    });
  }
}
