import type { IncomingMessage } from 'node:http';
import { BodyTooLarge, readBody } from '../http.ts';
import { sleep } from '../time.ts';
import { ApiError, hasCode, retryAfterOf, tolerate } from './api-error.ts';
import type { Connection, Exchange } from './connection.ts';
import type { KubeObject, Metadata } from './objects.ts';
import { withoutData } from './refusal.ts';
import { apiVersionOf, type Locator, pathOf, RESOURCES, type Resource } from './resources.ts';
import { type Limits, Throttle } from './throttle.ts';

export type Query = Readonly<Record<string, string | undefined>>;

export interface CallOptions {
  query?: Query;
  /** Asks for the reply without its data, which spares both sides the encoding. */
  metadataOnly?: boolean;
  signal?: AbortSignal | undefined;
}

export interface Scope extends CallOptions {
  namespace?: string | undefined;
  /**
   * With `metadataOnly`: asks for whole objects anyway, until the objects of a page average more than this many bytes.
   */
  wholeUpToBytes?: number | undefined;
  mostPerPage?: number | undefined;
}

/** An object, or its JSON in parts. */
export type Body = object | readonly Buffer[];

export interface Page<Item> {
  metadata: { resourceVersion: string; continue?: string; remainingItemCount?: number };
  items: Item[] | null;
  /** Whether the items have more than their metadata. */
  isWhole: boolean;
}

export interface ClientOptions {
  limits?: Limits;
  /** Called just before each write is sent. Throwing stops the write. */
  fence?: () => void;
  /**
   * For a server that is not trusted: the largest reply, and the longest time to its end. A watch counts as one reply.
   */
  bounds?: { mostBytes: number; mostMs: number };
}

/** Longer than the 30 s that another admission webhook may take. */
const SILENCE_MS = 35_000;
const MOST_ATTEMPTS = 5;
const LONGEST_RETRY_AFTER_MS = 60_000;
const LONGEST_WAIT_MS = 2000;
/**
 * A page of 500 objects of the largest size would be 750 MiB, and the API server limits a page only by its number of
 * objects. So each page's limit is worked out from the size of the previous page, and a page over `mostBytes` is
 * dropped and asked for again with a lower limit.
 */
const PAGE = { firstItems: 100, mostItems: 500, wantedBytes: 1024 * 1024, mostBytes: 6 * 1024 * 1024 };

/**
 * Turns off field validation, for a body that our code has built. By default the API server parses a body in a slower
 * way, to warn of unknown fields.
 */
export const UNCHECKED: Query = { fieldValidation: 'Ignore' };

export function accept(metadataOnly: boolean | undefined, suffix: '' | 'List' = ''): string {
  return metadataOnly ? `application/json;as=PartialObjectMetadata${suffix};g=meta.k8s.io;v=v1` : 'application/json';
}

export function withQuery(path: string, query: Query = {}): string {
  const pairs = Object.entries(query).filter((pair): pair is [string, string] => pair[1] !== undefined);
  return pairs.length === 0 ? path : `${path}?${new URLSearchParams(pairs).toString()}`;
}

/** Parses JSON, and drops the parser's error, which would quote text that may be a Secret. */
export function parseReply(text: string | Buffer): unknown {
  try {
    return JSON.parse(text.toString());
  } catch {
    throw new Error('the API server sent a reply that is not JSON');
  }
}

/** The verbs of the Kubernetes API. A failure throws; only a 404 ever means that an object is absent. */
export class KubeClient {
  readonly bounds: ClientOptions['bounds'];
  private readonly throttle: Throttle;
  private readonly fence: (() => void) | undefined;

  constructor(
    private readonly connection: Connection,
    { limits = { concurrency: Number.POSITIVE_INFINITY, perSecond: 0, burst: 1 }, fence, bounds }: ClientOptions = {},
  ) {
    this.throttle = new Throttle(limits);
    this.fence = fence;
    this.bounds = bounds;
  }

  get<Item = KubeObject>(resource: Resource, place: Locator, options?: CallOptions): Promise<Item | undefined> {
    return this.call<Item>('GET', pathOf(resource, place), undefined, options).catch(tolerate(404));
  }

  /** As `get`, for a caller that chooses when to spend the time and the memory that parsing takes. */
  getUnparsed(resource: Resource, place: Locator, signal?: AbortSignal): Promise<Buffer | undefined> {
    const headers = { Accept: accept(false) };
    return this.send({ method: 'GET', path: pathOf(resource, place), headers, signal }).catch(tolerate(404));
  }

  /**
   * Whether the cluster serves this kind, which must not be in the core group. Discovery needs no rights. Finding the
   * group is not enough, since other CRDs can share it, as Argo CD's share Argo Rollouts' group.
   */
  async serves(resource: Resource): Promise<boolean> {
    const path = `/apis/${apiVersionOf(resource)}`;
    const group = await this.call<{ resources?: { name: string }[] }>('GET', path, undefined).catch(tolerate(404));
    return group?.resources?.some(({ name }) => name === resource.plural) ?? false;
  }

  /** A query whose `limit` is undefined asks for a single page, and fails if that is too large. */
  async *pages<Item = KubeObject>(resource: Resource, scope: Scope = {}): AsyncIterable<Page<Item>> {
    const { namespace, metadataOnly, wholeUpToBytes = 0, mostPerPage = PAGE.mostItems, signal } = scope;
    let isWhole = !metadataOnly || wholeUpToBytes > 0;
    let limit = Math.min(PAGE.firstItems, mostPerPage);
    for (let token: string | undefined; ; ) {
      const query: Query = { limit: String(limit), ...scope.query, continue: token };
      const path = withQuery(pathOf(resource, { namespace }), query);
      const request = { method: 'GET', path, headers: { Accept: accept(!isWhole, 'List') }, signal } as const;
      const body = await this.send(request, limit > 1 ? PAGE.mostBytes : undefined).catch((error: unknown) => {
        if (!(error instanceof BodyTooLarge) || query.limit === undefined) throw error;
      });
      if (body) {
        const page = { ...(parseReply(body) as Page<Item>), isWhole };
        token = page.metadata.continue;
        yield page;
        if (!token || query.limit === undefined) return;
      }
      const bytesPerItem = (body?.length ?? 2 * PAGE.mostBytes) / limit;
      if (metadataOnly && bytesPerItem > wholeUpToBytes) isWhole = false;
      limit = Math.min(Math.ceil(PAGE.wantedBytes / bytesPerItem), 4 * limit, mostPerPage);
    }
  }

  async *list<Item = KubeObject>(resource: Resource, scope?: Scope): AsyncIterable<Item> {
    for await (const { items } of this.pages<Item>(resource, scope)) yield* items ?? [];
  }

  /** Takes one small request, since the API server says how many objects follow a page. */
  async count(resource: Resource, namespace?: string): Promise<number> {
    let count = 0;
    for await (const page of this.pages(resource, { namespace, metadataOnly: true, mostPerPage: 1 })) {
      count += page.items?.length ?? 0;
      if (page.metadata.remainingItemCount !== undefined) return count + page.metadata.remainingItemCount;
    }
    return count;
  }

  create<Item = KubeObject>(
    resource: Resource,
    namespace: string | undefined,
    body: Body,
    options?: CallOptions,
  ): Promise<Item> {
    return this.write('POST', resource, { namespace }, body, options);
  }

  replace<Item = KubeObject>(resource: Resource, place: Locator, body: Body, options?: CallOptions): Promise<Item> {
    return this.write('PUT', resource, place, body, options);
  }

  replaceStatus<Item extends KubeObject>(resource: Resource, object: Item): Promise<Item> {
    return this.call('PUT', `${pathOf(resource, object.metadata)}/status`, object);
  }

  patch<Item = KubeObject>(
    resource: Resource,
    place: Locator,
    type: 'merge' | 'strategic-merge' | 'apply',
    body: object,
    options?: CallOptions,
  ): Promise<Item> {
    const contentType = `application/${type}-patch+${type === 'apply' ? 'yaml' : 'json'}`;
    return this.write('PATCH', resource, place, body, options, contentType);
  }

  /** Deletes exactly the version that was seen. Returns the object if a finalizer keeps it for now. */
  async delete(resource: Resource, seen: Metadata): Promise<KubeObject | undefined> {
    const preconditions = { uid: seen.uid, resourceVersion: seen.resourceVersion };
    const reply = await this.write<KubeObject>('DELETE', resource, seen, { preconditions });
    return reply.metadata.deletionTimestamp ? reply : undefined;
  }

  /** The API server may give the token a shorter life. */
  async requestToken(
    account: Locator,
    expirationSeconds: number,
    signal?: AbortSignal,
  ): Promise<{ token: string; expirationTimestamp: string }> {
    const path = `${pathOf(RESOURCES.ServiceAccount, account)}/token`;
    const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec: { expirationSeconds } };
    return (await this.call<{ status: { token: string; expirationTimestamp: string } }>('POST', path, body, { signal }))
      .status;
  }

  /** Opens a response that stays open, outside the throttle. */
  stream(exchange: Exchange): Promise<IncomingMessage> {
    return this.withRetries(exchange, () => this.open(exchange));
  }

  /** Every write of an object comes through here, so no caller ever holds a refusal that quotes a Secret. */
  private async write<Reply>(
    method: Exchange['method'],
    resource: Resource,
    place: Locator,
    body: Body,
    options?: CallOptions,
    contentType?: string,
  ): Promise<Reply> {
    try {
      return await this.call<Reply>(method, pathOf(resource, place), body, options, contentType);
    } catch (error) {
      throw error instanceof ApiError ? withoutData(error, resource.kind) : error;
    }
  }

  private async call<Reply>(
    method: Exchange['method'],
    path: string,
    body: Body | undefined,
    { query, metadataOnly, signal }: CallOptions = {},
    contentType: string = 'application/json',
  ): Promise<Reply> {
    const reply = await this.send({
      method,
      path: withQuery(path, query),
      headers: { Accept: accept(metadataOnly), ...(body && { 'Content-Type': contentType }) },
      body: body && (Array.isArray(body) ? (body as Buffer[]) : [Buffer.from(JSON.stringify(body))]),
      signal,
    });
    return parseReply(reply) as Reply;
  }

  private send(request: Omit<Exchange, 'silenceMs'>, mostBytes?: number): Promise<Buffer> {
    const exchange = { ...request, silenceMs: SILENCE_MS };
    return this.withRetries(exchange, () =>
      this.throttle.run(async () => {
        if (exchange.method !== 'GET') this.fence?.();
        return readBody(await this.open(exchange), this.bounds?.mostBytes ?? mostBytes);
      }),
    );
  }

  private async open(exchange: Exchange): Promise<IncomingMessage> {
    const response = await this.connection.open({ ...exchange, mostMs: this.bounds?.mostMs });
    const code = response.statusCode ?? 0;
    if (code < 300) return response;
    const text = (await readBody(response, this.bounds?.mostBytes)).toString();
    const error = ApiError.from(code, text.startsWith('{') ? parseReply(text) : text.slice(0, 200));
    const retryAfter = Number(response.headers['retry-after'] ?? (code === 429 ? 1 : 0)) || 0;
    error.retryAfterMs = Math.min(retryAfter * 1000, LONGEST_RETRY_AFTER_MS);
    throw error;
  }

  /**
   * Repeats a request that is known not to have been carried out: after a 429, and after a 401 once the credentials are
   * reloaded. A connection reset is retried once too, since the server may close an idle connection just as we use it.
   * If the first write did land, its precondition makes the repeat fail.
   *
   * Only the refused request waits for `Retry-After`, since a webhook can send a 429 for one namespace alone. If the
   * wait is long the error is thrown instead, since the caller may be holding up other work meanwhile.
   */
  private async withRetries<Reply>({ signal }: Exchange, attempt: () => Promise<Reply>): Promise<Reply> {
    for (let attempts = 1; ; attempts++) {
      try {
        return await attempt();
      } catch (error) {
        const isReset = (error as NodeJS.ErrnoException).code === 'ECONNRESET';
        if (hasCode(error, 401)) this.connection.reloadCredentials();
        const allowed = hasCode(error, 429) ? MOST_ATTEMPTS : hasCode(error, 401) || isReset ? 2 : 1;
        const waitMs = retryAfterOf(error);
        if (attempts >= allowed || waitMs > LONGEST_WAIT_MS) throw error;
        if (waitMs > 0) await sleep(waitMs, signal);
        if (signal?.aborted) throw error;
      }
    }
  }
}
