import { messageOf } from '../shared/errors.ts';
import { aborted } from '../shared/termination.ts';
import { backoffMs, sleep } from '../shared/time.ts';
import { Writer } from './apply/writer.ts';
import { Dispatcher } from './dispatcher.ts';
import { loadRevisionKey } from './observe/revision-key.ts';
import { Pass } from './pass.ts';
import { WorkQueue } from './queue.ts';
import { Reloader } from './reload/reloader.ts';
import { explainError } from './requests.ts';
import type { Services } from './services.ts';
import { Upstreams } from './upstreams/upstreams.ts';

/** Reconciles for as long as this replica leads. */
export class Controller {
  private queue: WorkQueue | undefined;
  /** Set while this replica leads, and follows Reloader's annotations. */
  reloader: Reloader | undefined;
  /** Set while this replica leads. */
  upstreams: Upstreams | undefined;

  get queueDepth(): number {
    return (this.queue?.depth ?? 0) + (this.reloader?.queueDepth ?? 0);
  }

  /** Never rejects. It resolves when the term is over and every pass has ended. */
  async lead(services: Omit<Services, 'revisionKey' | 'writer' | 'upstreams'>, term: AbortSignal): Promise<void> {
    const { client, caches, settings, metrics, clock, log } = services;
    const failed = (task: string, error: unknown): void => {
      if (term.aborted) return;
      metrics.errors.inc({ reason: explainError(error).reason });
      log.error({ task, error: messageOf(error) }, 'failed; it will be tried again');
    };
    const insist = async <Result>(task: string, attempt: () => Promise<Result>): Promise<Result | undefined> => {
      for (let attempts = 1; !term.aborted; attempts++) {
        try {
          return await attempt();
        } catch (error) {
          failed(task, error);
          await sleep(backoffMs(settings.retry, attempts), term);
        }
      }
      return undefined;
    };

    const revisionKey = await insist('load the revision key', () =>
      loadRevisionKey(client, settings.policy.productNamespace),
    );
    if (!revisionKey) return;
    const upstreams = new Upstreams(services);
    this.upstreams = upstreams;
    const all = { ...services, revisionKey, upstreams, writer: new Writer(client, revisionKey, clock) };
    const dispatcher = new Dispatcher(all, term);
    this.reloader = settings.policy.reloader && new Reloader(all, term, failed);
    const queue = new WorkQueue({
      retry: settings.retry,
      clock,
      turnFor: (key) => dispatcher.turnFor(key),
      handle: (key, turn, isTouched) => dispatcher.reconcile(key, new Pass(turn, isTouched)),
      failed,
    });
    this.queue = queue;
    // If this process was suspended, its watches are behind. Read the sources again, or an old source could overwrite
    // what another leader has delivered.
    for (const key of caches.resources.all.keys()) caches.distrustSources(key);
    caches.onTouch = (key, namespace) => {
      if (namespace !== undefined) dispatcher.noteNews(key, namespace);
      queue.add(key);
    };
    for (const key of caches.ownerKeys()) queue.add(key);

    await Promise.all([
      insist('remove orphaned revisions', () => dispatcher.sweepRevisions()),
      aborted(term).then(() => queue.stop()),
      this.reloader?.run(),
      upstreams.run(term),
    ]);
    this.upstreams = undefined;
    this.reloader = undefined;
    caches.onTouch = undefined;
  }
}
