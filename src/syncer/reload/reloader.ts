// Restarts the workloads that have Reloader's annotations, for as long as this replica leads.
import type { FairShare } from '../../shared/fair-share.ts';
import { aborted } from '../../shared/termination.ts';
import { NEVER } from '../../shared/time.ts';
import { WorkQueue } from '../queue.ts';
import { Requests } from '../requests.ts';
import { Backoffs } from '../retry/backoffs.ts';
import { Fights } from '../retry/fights.ts';
import type { Services } from '../services.ts';
import { NamespaceReloader } from './namespace.ts';
import { createSlots, Slots } from './slots.ts';
import { type AnnotatedWorkload, AnnotatedWorkloads } from './workloads.ts';

/** Stands in for a CR's key wherever work is shared out. */
const KEY = 'reloader';

export class Reloader {
  readonly workloads: AnnotatedWorkloads;
  private readonly queue: WorkQueue;
  private readonly slots: FairShare;
  private readonly namespaces = new Map<string, NamespaceReloader>();
  /** A workload of any kind may hold back the others, so no pass runs before all are listed. */
  private isListed = false;

  constructor(
    private readonly services: Services,
    private readonly term: AbortSignal,
    failed: (task: string, error: unknown) => void,
  ) {
    const { client, caches, settings, shares, clock } = services;
    this.workloads = new AnnotatedWorkloads(client, settings.policy, caches.quotas.entries, (namespace) =>
      this.touch(namespace),
    );
    this.slots = createSlots(settings.maxConcurrentRestarts);
    this.queue = new WorkQueue({
      retry: settings.retry,
      clock,
      turnFor: (namespace) => shares.passes.take({ namespace, key: KEY }, 0),
      handle: (namespace) => this.pass(namespace),
      failed: (namespace, error) => failed(`restart the workloads in ${namespace}`, error),
    });
  }

  get halted(): AnnotatedWorkload[] {
    return [...this.namespaces.values()].flatMap(({ halted }) => halted);
  }

  get queueDepth(): number {
    return this.queue.depth + Number(!this.isListed);
  }

  /** Resolves when the term is over and every pass has ended. */
  async run(): Promise<void> {
    const { term, workloads, namespaces } = this;
    const { caches, log } = this.services;
    caches.objectListener = {
      event: (kind, { namespace = '', name }, exists) => {
        if (namespaces.get(namespace)?.noteChange(kind, name, exists)) this.touch(namespace);
      },
      missedEvents: (_, scope) => {
        for (const namespace of scope === undefined ? namespaces.keys() : [scope]) {
          namespaces.get(namespace)?.noteMissedEvents();
          this.touch(namespace);
        }
      },
    };
    for (const watch of workloads.watches) void watch.run(term, log);
    // Wait for the CRs too. A CR that is not listed yet may restart a workload for its copy, and the workload must not
    // be restarted a second time here.
    const lists = [caches.resources.completed, ...workloads.watches.map(({ listed }) => listed)];
    await Promise.race([Promise.all(lists), aborted(term)]);
    this.isListed = true;
    for (const namespace of workloads.namespaces) this.touch(namespace);
    await aborted(term);
    await this.queue.stop();
    caches.objectListener = undefined;
    workloads.clear();
  }

  private touch(namespace: string): void {
    if (this.isListed && !this.term.aborted) this.queue.add(namespace);
  }

  private async pass(namespace: string): Promise<number> {
    const wasEmpty = !this.workloads.has(namespace);
    const reloader = this.namespaces.get(namespace) ?? this.reloaderFor(namespace);
    this.namespaces.set(namespace, reloader);
    const nextAt = await reloader.pass();
    if (!wasEmpty) return nextAt;
    // The namespace had no workloads, so the pass has given up its slots and its reloader can be dropped.
    if (!this.workloads.has(namespace)) this.namespaces.delete(namespace);
    return NEVER;
  }

  private reloaderFor(namespace: string): NamespaceReloader {
    const { services, term } = this;
    const {
      settings: { retry },
      shares,
      metrics,
      clock,
      log,
    } = services;
    const [backoffs, fights] = [new Backoffs(retry, clock), new Fights(retry.maxMs, clock)];
    const requests = new Requests({ namespace, key: KEY }, backoffs, fights, shares, term, metrics.errors, log);
    const slots = new Slots(this.slots, namespace, () => this.touch(namespace));
    return new NamespaceReloader(services, this.workloads, requests, slots);
  }
}
