import { once } from 'node:events';
import { createServer, type Server } from 'node:https';
import type { Socket } from 'node:net';
import express, { type ErrorRequestHandler, type RequestHandler, type Response } from 'express';
import pLimit from 'p-limit';
import { messageOf } from '../shared/errors.ts';
import type { Logger } from '../shared/logging.ts';
import { listen } from '../shared/probes.ts';
import { sleep } from '../shared/time.ts';
import type { Handler } from './admission.ts';
import type { KeyPair } from './certificates/x509.ts';
import { MalformedReview } from './review.ts';

/**
 * An update holds two objects of up to 1.5 MiB, etcd's limit, and JSON spends 6 bytes on a character such as "<":
 * 18 MiB. Refusing a review that the API server can send would make the copy guard fail open.
 */
const MOST_BYTES = 20 * 1024 * 1024;
const TOO_LARGE = 'a review may be at most 20 MiB';
/** Larger bodies take turns, which bounds memory. Those that wait stay in the sender's socket. */
const LARGE_BYTES = 256 * 1024;
const LARGE_AT_ONCE = 2;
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

/** HTTPS around the handlers. */
export class WebhookServer {
  private readonly server: Server;
  private readonly unused = new Set<Socket>();
  private draining = false;

  constructor(
    handlers: ReadonlyMap<string, Handler>,
    private readonly log: Logger,
  ) {
    const app = express().disable('x-powered-by').disable('etag');
    const readBody = [this.admitBySize(), express.raw({ type: () => true, limit: MOST_BYTES, inflate: false })];
    for (const [route, handle] of handlers) {
      app.post(route, ...readBody, async (request, response) => {
        const review = await handle(Buffer.isBuffer(request.body) ? request.body : Buffer.alloc(0));
        if (this.draining) response.set('Connection', 'close');
        response.json(review);
      });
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
   * from the handshake, so HTTP is given a connection only when it has something to read. Until then it is an idle one.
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
        socket.resume();
      });
    });
  }

  private admitBySize(): RequestHandler {
    const turns = pLimit(LARGE_AT_ONCE);
    return (request, response, next) => {
      const length = Number(request.headers['content-length'] ?? MOST_BYTES);
      if (length > MOST_BYTES) return this.refuse(response, 413, TOO_LARGE);
      if (length <= LARGE_BYTES) return next();
      void turns(async () => {
        if (request.destroyed) return;
        next();
        await new Promise((resolve) => request.once('close', resolve));
      });
    };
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
