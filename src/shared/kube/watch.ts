import { setImmediate } from 'node:timers/promises';
import { messageOf } from '../errors.ts';
import { BodyTooLarge } from '../http.ts';
import type { Logger } from '../logging.ts';
import { Slice } from '../slice.ts';
import { type Backoff, backoffMs, sleep } from '../time.ts';
import { tolerateAbsence } from './absent-kinds.ts';
import { ApiError, hasCode, retryAfterOf } from './api-error.ts';
import { accept, type KubeClient, parseReply, type Query, withQuery } from './client.ts';
import type { KubeObject } from './objects.ts';
import { pathOf, type Resource } from './resources.ts';

/** No object can be named "-". So a list with this query is one quick read, which gives a resourceVersion to watch from. */
export const NO_OBJECTS: Query = { fieldSelector: 'metadata.name=-' };

/** Nobody waits for a list that takes longer than this, which any tenant can cause by storing large objects. */
export const SLOW_LIST_MS = 2000;

export interface Subject {
  resource: Resource;
  namespace?: string | undefined;
  metadataOnly?: boolean;
  /** For a kind from a CRD. While the cluster lacks the CRD, the sink is given an empty list. */
  mayBeAbsent?: boolean | undefined;
  /**
   * Lists again after every failure. For a server that may have been restored from a backup while it was unreachable.
   */
  relistsAfterFailure?: boolean;
  /**
   * Makes no list. Each object in the API server's cache arrives as a change, and nothing marks the last of them. That
   * cache may be out of date.
   */
  startsFromCache?: boolean;
  query?: Query;
  mostPerPage?: number;
  /** Narrows the list and not the watch. For a sink that reads the unlisted objects itself when it needs them. */
  listQuery?: Query;
  /** Narrows the list, and not the watch, to one namespace. */
  listNamespace?: string;
  /**
   * With `metadataOnly`: the first list has whole objects anyway, as long as they average no more than this many bytes.
   */
  wholeUpToBytes?: number;
}

export interface Sink<Item, Kept = Item> {
  /** What to keep of a listed object until the list is complete. The default is all but its managedFields. */
  keep?(item: Item, isWhole: boolean): Kept;
  /**
   * Receives the complete list: at the start, and again whenever events may have been missed. The list shows the
   * objects as they were `ageMs` ago, when it began.
   */
  listed(items: Kept[], resourceVersion: string | undefined, ageMs: number): void;
  /** `eventBytes` is the length of the event's JSON. */
  changed(item: Item, eventBytes: number): void;
  deleted(item: Item, eventBytes: number): void;
  failed?(error: unknown): void;
  /**
   * Called when a list after the first has taken SLOW_LIST_MS, during which no event is delivered. `signal` is aborted
   * when that list is delivered.
   */
  relistIsSlow?(signal: AbortSignal, log: Logger): Promise<void>;
}

/** A watch, without the type of its objects. */
export interface Watching {
  /** Resolves after the first list. */
  readonly listed: Promise<void>;
  readonly resource: string;
  /** Every change up to this version has been delivered. */
  readonly resourceVersion: string | undefined;
  readonly ageSeconds: number;
  /** Never rejects, and resolves once the signal is aborted. */
  run(signal: AbortSignal, log: Logger): Promise<void>;
  /** Lists one namespace, and delivers each of its objects as a change. Call it for one namespace at a time. */
  redeliver(namespace: string, signal: AbortSignal): Promise<void>;
}

interface WatchEvent {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK' | 'ERROR';
  object: KubeObject & { code?: number };
}

/**
 * The API server need not send bookmarks, so silence alone does not show that a connection is dead. We ask the server
 * to end each watch after 25 s, so a watch that is still silent after 35 s has a dead connection.
 */
const SERVER_TIMEOUT_SECONDS = 25;
const SILENCE_MS = 35_000;
const LONGEST_ERROR = 1000;
const ABSENT_MS = 10_000;
const RETRY: Backoff = { baseMs: 100, maxMs: 3000 };

/**
 * Lists, then watches, until the signal is aborted. client-node's informer is not used, because it stops when the API
 * server restarts, cannot page, and cannot ask for metadata only.
 */
export class Watch<Item extends KubeObject = KubeObject, Kept = Item> implements Watching {
  readonly listed: Promise<void>;
  /** Unset after the first list. */
  private resolveListed: (() => void) | undefined;
  /** Set from the first try of a later list until that list is delivered. */
  private relisting: AbortController | undefined;
  private version: string | undefined;
  private heardAt = performance.now();
  /** During `redeliver`, the objects that have had an event, which may be newer than the list. */
  private heardOf: { namespace: string; names: Set<string> } | undefined;
  /** A tenant's objects can be many and slow to handle, so other work must run between them. */
  private readonly slice = new Slice();

  constructor(
    private readonly client: KubeClient,
    private readonly subject: Subject,
    private readonly sink: Sink<Item, Kept>,
  ) {
    this.listed = new Promise((resolve) => {
      this.resolveListed = resolve;
    });
  }

  get resource(): string {
    return this.subject.resource.plural;
  }

  get resourceVersion(): string | undefined {
    return this.version;
  }

  get ageSeconds(): number {
    return (performance.now() - this.heardAt) / 1000;
  }

  async run(signal: AbortSignal, log: Logger): Promise<void> {
    let failures = 0;
    while (!signal.aborted) {
      const [versionBefore, startedAt] = [this.version, performance.now()];
      try {
        // The cache's objects come in no order of version, so a watch that was cut among them cannot be resumed.
        if (this.subject.startsFromCache) this.version = '0';
        if (this.version === undefined) await this.list(signal, log);
        await this.follow(signal);
      } catch (error) {
        if (signal.aborted) return;
        if (await this.showsAbsence(error)) {
          this.deliverList([], undefined, 0);
          await sleep(ABSENT_MS, signal);
          continue;
        }
        // The version has been compacted away, or is from before a restore of etcd.
        const isGone = hasCode(error, 410) || messageOf(error).includes('Too large resource version');
        if (isGone || this.subject.relistsAfterFailure) this.version = undefined;
        this.sink.failed?.(error);
        log[isGone ? 'info' : 'warn'](
          {
            resource: this.resource,
            namespace: this.subject.namespace,
            error: messageOf(error).slice(0, LONGEST_ERROR),
          },
          'watch interrupted',
        );
        if (retryAfterOf(error) > 0) await sleep(retryAfterOf(error), signal);
      }
      // The server ends a watch that lags, so a watch that made progress resumes at once.
      const advanced = versionBefore !== undefined && this.version !== undefined && this.version !== versionBefore;
      // An untrusted server could advance the version and hang up in a loop, so its progress does not reset the
      // backoff.
      failures = (advanced && !this.client.bounds) || performance.now() - startedAt > RETRY.maxMs ? 0 : failures + 1;
      if (failures > 0) await sleep(backoffMs(RETRY, failures), signal);
    }
  }

  async redeliver(namespace: string, signal: AbortSignal): Promise<void> {
    const { resource, metadataOnly, query } = this.subject;
    // Without a version, a list of every namespace is still to come.
    if ((this.subject.namespace ?? namespace) !== namespace || this.version === undefined) return;
    const { names } = (this.heardOf = { namespace, names: new Set<string>() });
    try {
      for await (const item of this.client.list<Item>(resource, { namespace, metadataOnly, query, signal })) {
        while (this.slice.isOver()) await setImmediate();
        if (this.version === undefined) return;
        if (!names.has(item.metadata.name)) this.sink.changed(withoutManagedFields(item), 0);
      }
    } finally {
      this.heardOf = undefined;
    }
  }

  private async list(signal: AbortSignal, log: Logger): Promise<void> {
    if (!this.resolveListed && !this.relisting) void this.noticeSlowRelist(signal, log);
    const { resource, namespace, metadataOnly, mostPerPage, query, listQuery, listNamespace } = this.subject;
    const startedAt = performance.now();
    const items: Kept[] = [];
    let version: string | undefined;
    for await (const page of this.client.pages<Item>(resource, {
      namespace: listNamespace ?? namespace,
      metadataOnly,
      mostPerPage,
      wholeUpToBytes: this.resolveListed && this.subject.wholeUpToBytes,
      signal,
      query: { ...query, ...listQuery },
    })) {
      for (const item of page.items ?? []) {
        while (this.slice.isOver()) await setImmediate();
        signal.throwIfAborted();
        items.push(this.sink.keep ? this.sink.keep(item, page.isWhole) : (withoutManagedFields(item) as Item & Kept));
      }
      version = page.metadata.resourceVersion;
    }
    signal.throwIfAborted();
    this.deliverList(items, version, performance.now() - startedAt);
  }

  private async noticeSlowRelist(stop: AbortSignal, log: Logger): Promise<void> {
    if (!this.sink.relistIsSlow) return;
    this.relisting = new AbortController();
    const signal = AbortSignal.any([stop, this.relisting.signal]);
    await sleep(SLOW_LIST_MS, signal);
    if (!signal.aborted) await this.sink.relistIsSlow(signal, log);
  }

  private async showsAbsence(error: unknown): Promise<boolean> {
    const { resource, mayBeAbsent } = this.subject;
    return (
      !!mayBeAbsent &&
      tolerateAbsence(
        this.client,
        resource,
      )(error).then(
        () => true,
        () => false,
      )
    );
  }

  private deliverList(items: Kept[], version: string | undefined, ageMs: number): void {
    this.relisting?.abort();
    this.relisting = undefined;
    this.sink.listed(items, version, ageMs);
    this.version = version;
    this.heardAt = performance.now();
    this.resolveListed?.();
    this.resolveListed = undefined;
  }

  private async follow(signal: AbortSignal): Promise<void> {
    const { resource, namespace, metadataOnly, query } = this.subject;
    const path = withQuery(pathOf(resource, { namespace }), {
      ...query,
      watch: 'true',
      resourceVersion: this.version,
      allowWatchBookmarks: 'true',
      timeoutSeconds: String(SERVER_TIMEOUT_SECONDS),
    });
    const headers = { Accept: accept(metadataOnly) };
    const response = await this.client.stream({ method: 'GET', path, headers, silenceMs: SILENCE_MS, signal });
    this.heardAt = performance.now();
    let unfinished = '';
    let room = this.client.bounds?.mostBytes ?? Number.POSITIVE_INFINITY;
    for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
      this.heardAt = performance.now();
      if ((room -= chunk.length) < 0) throw new BodyTooLarge('the reply is too large');
      const lines = chunk.split('\n');
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? '';
      for (const line of lines) {
        while (this.slice.isOver()) await setImmediate();
        signal.throwIfAborted();
        this.deliver(line);
      }
    }
  }

  private deliver(line: string): void {
    const { type, object } = parseReply(line) as WatchEvent;
    if (type === 'ERROR') throw ApiError.from(object.code ?? 500, object);
    if (this.heardOf && this.heardOf.namespace === object.metadata.namespace)
      this.heardOf.names.add(object.metadata.name);
    if (type === 'DELETED') this.sink.deleted(object as Item, line.length);
    else if (type !== 'BOOKMARK') this.sink.changed(withoutManagedFields(object as Item), line.length);
    this.version = object.metadata.resourceVersion;
  }
}

/**
 * Drops managedFields in place, since they are often most of an object's size. An update that omits managedFields
 * leaves the stored ones unchanged.
 */
export function withoutManagedFields<Item extends KubeObject>(item: Item): Item {
  item.metadata.managedFields = undefined;
  return item;
}
