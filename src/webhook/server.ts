import { once } from 'node:events';
import { createServer, type Server } from 'node:https';
import type { Socket } from 'node:net';
import express, { type ErrorRequestHandler, type Request, type Response } from 'express';
import { messageOf } from '../shared/errors.ts';
import { FairShare, type ShareLimits } from '../shared/fair-share.ts';
import type { Logger } from '../shared/logging.ts';
import { listen } from '../shared/probes.ts';
import { sleep } from '../shared/time.ts';
import type { Handler } from './admission.ts';
import type { KeyPair } from './certificates/x509.ts';
import { HEAD_BYTES, leadingNamespace, MalformedReview } from './review.ts';

/**
 * An update holds two objects of up to 1.5 MiB, etcd's limit, and JSON spends 6 bytes on a character such as "<":
 * 18 MiB. Refusing a review that the API server can send would make the copy guard fail open.
 */
const MOST_BYTES = 20 * 1024 * 1024;
const TOO_LARGE = 'a review may be at most 20 MiB';
/** Larger bodies take turns until they are answered, which bounds memory. A body that waits stays in its socket. */
const LARGE_BYTES = 64 * 1024;
const MIB = 1024 * 1024;
/**
 * Parsed, a body can take 20 times its size. A body counts as this size at most, since the limit on values keeps a
 * larger one from taking much more.
 */
const MOST_COUNTED_BYTES = 3 * MIB;
/** One namespace's reviews can count for 4 MiB at most, which leaves room for a review from another namespace. */
const LARGE_REVIEWS: ShareLimits = {
  total: { count: Number.POSITIVE_INFINITY, bytes: 5 * MIB },
  perNamespace: { count: Number.POSITIVE_INFINITY, bytes: MIB },
  smallBytes: 0,
};
/** The API server waits at most 30 s for an answer. */
const DRAIN_MS = 30_000;

const TIMEOUTS = {
  handshakeTimeout: 5000,
  headersTimeout: 5000,
  requestTimeout: 10_000,
  connectionsCheckingInterval: 1000,
  // Longer than the API server's 90 s, so that it never sends on a connection that we are closing.
  keepAliveTimeout: 120_000,
};

const rawBody = express.raw({ type: () => true, limit: MOST_BYTES, inflate: false });

async function readBody(request: Request, response: Response): Promise<Buffer> {
  const error = await new Promise((resolve) => rawBody(request, response, resolve));
  if (error) throw error;
  return Buffer.isBuffer(request.body) ? request.body : Buffer.alloc(0);
}

/** The start of a body that is longer than HEAD_BYTES, left in the stream. Empty if the sender hangs up first. */
function peek(request: Request): Promise<Buffer> {
  return new Promise((resolve) => {
    const look = (): void => {
      const head: unknown = request.read(HEAD_BYTES);
      if (!Buffer.isBuffer(head)) return;
      request.off('readable', look).unshift(head);
      resolve(head);
    };
    request.on('readable', look).once('close', () => resolve(Buffer.alloc(0)));
  });
}

/** HTTPS around the handlers. */
export class WebhookServer {
  private readonly server: Server;
  private readonly unused = new Set<Socket>();
  private readonly turns = new FairShare(LARGE_REVIEWS);
  private draining = false;

  constructor(
    handlers: ReadonlyMap<string, Handler>,
    private readonly log: Logger,
  ) {
    const app = express().disable('x-powered-by').disable('etag');
    for (const [route, handle] of handlers) {
      app.post(route, (request, response) => this.admit(route, handle, request, response));
    }
    app.use((_request, response) => this.refuse(response, 404, `POST a review to ${[...handlers.keys()].join(', ')}`));
    app.use(this.refuseError);
    this.server = createServer(TIMEOUTS, app);
    this.startTimeoutsOnFirstByte();
  }

  /** Takes effect for new connections. */
  serve({ certificate, key }: KeyPair): void {
    this.server.setSecureContext({ cert: certificate, key, minVersion: 'TLSv1.2' });
  }

  listen(port: number, host: string | undefined): Promise<void> {
    return listen(this.server, port, host, 'WEBHOOK_PORT');
  }

  /** Keeps answering for `delayMs` while asking callers to reconnect elsewhere, then finishes what is in flight. */
  async drain(delayMs: number): Promise<void> {
    this.draining = true;
    await sleep(delayMs);
    this.server.close();
    for (const socket of this.unused) socket.destroy();
    await once(this.server, 'close', { signal: AbortSignal.timeout(DRAIN_MS) }).catch(() => undefined);
  }

  /**
   * The API server opens spare connections, and may first use one much later. Node's timeouts for a request would run
   * from the handshake, so the HTTP server gets a connection only once data arrives. Until then the idle timeout
   * applies.
   */
  private startTimeoutsOnFirstByte(): void {
    const { server, unused } = this;
    const startHttp = server.listeners('secureConnection');
    server.removeAllListeners('secureConnection').on('secureConnection', (socket) => {
      const hangUp = (): void => void socket.destroy();
      const timer = setTimeout(hangUp, TIMEOUTS.keepAliveTimeout);
      const forget = (): void => {
        clearTimeout(timer);
        unused.delete(socket);
      };
      unused.add(socket);
      socket.on('error', hangUp).once('close', forget);
      socket.once('data', (first: Buffer) => {
        forget();
        socket.off('error', hangUp).pause().unshift(first);
        for (const listener of startHttp) listener.call(server, socket);
        // A listener for data makes Node's parser read through the stream. Node pauses the parser if a request comes
        // before a large reply has drained, and a paused parser that reads TLS directly resets the connection.
        socket.on('data', () => undefined).resume();
      });
    });
  }

  private async admit(route: string, handle: Handler, request: Request, response: Response): Promise<void> {
    const respond = async (): Promise<void> => {
      if (request.destroyed) return;
      const review = await handle(await readBody(request, response));
      if (this.draining) response.set('Connection', 'close');
      response.json(review);
    };
    const declared = request.headers['content-length'];
    const length = Number(declared ?? MOST_BYTES);
    if (length > MOST_BYTES) return this.refuse(response, 413, TOO_LARGE);
    if (length <= LARGE_BYTES) return respond();
    const namespace = declared && leadingNamespace(await peek(request));
    // By route too, or a tenant's slow author checks would keep the copy guard waiting until it fails open.
    const sender = { namespace: `${route} ${namespace}`, key: '' };
    return this.turns.run(sender, Math.min(length, MOST_COUNTED_BYTES), respond);
  }

  private readonly refuseError: ErrorRequestHandler = (
    error: Error & { status?: number },
    _request,
    response,
    _next,
  ) => {
    const status = error instanceof MalformedReview ? 400 : (error.status ?? 500);
    this.refuse(response, status, status === 413 ? TOO_LARGE : messageOf(error));
  };

  private refuse(response: Response, status: number, reason: string): void {
    this.log.warn({ status, reason }, 'refused a request');
    response.status(status).set('Connection', 'close').type('text').send(`${reason}\n`);
  }
}
