// Runs the syncer's own `decide` forward on a snapshot, supposing that every write succeeds and every gate passes.
import {
  type Change,
  type Decision,
  Document,
  decide,
  encodeRevision,
  hasActions,
  type ObservedContent,
  outcomeOf,
  type Reading,
  type Report,
  type Restart,
  type Rollout,
  revisionAddress,
  type Workload,
  withoutPendingRestarts,
  workloadOf,
} from '../../core/index.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { tolerate } from '../../shared/kube/api-error.ts';
import { listWorkloads } from '../../shared/kube/workloads.ts';
import type { Snapshot } from '../cluster/snapshot.ts';

export interface PlannedChange {
  change: Change;
  /** From 1. Unset for a change that waits for no batch. */
  batch?: number | undefined;
  wave?: string | undefined;
  /** The keys of the workloads that it restarts. Unset if the user may not list them. */
  restarts: string[] | undefined;
}

function supposedHealthy(workload: Workload): Workload {
  const { state, wanted } = workload.health;
  return state === 'exempt' ? workload : { ...workload, health: { state: 'healthy', available: wanted, wanted } };
}

export class Rehearsal {
  /** By the key of their place. A copy that is written twice, for a repair and then its batch, shows the last. */
  readonly changes = new Map<string, PlannedChange>();
  /** The namespaces whose workloads the user may not list. They are taken to have none. */
  readonly unlisted = new Set<string>();
  private readonly listed = new Map<string, readonly Workload[]>();
  private readonly revisions: Map<number, Reading | 'hidden'>;
  private readonly done = new Set<string>();
  private batches = 0;

  constructor(
    private readonly snapshot: Snapshot,
    private readonly intent: Intent,
    private readonly contents: ObservedContent,
    /** Whether the user can tell that this change would be made. */
    private readonly isVisible: (change: Change) => boolean,
  ) {
    this.revisions = new Map(contents.revisions);
  }

  /** Leaves the snapshot as the syncer would. Returns the report of the last decision, at which nothing is left to do. */
  async run(from: Rollout | undefined): Promise<Report> {
    const { intent, listed, revisions, done } = this;
    const workloads = { listed, listedEarlier: listed, read: new Map() };
    const observed = { ...this.contents, revisions, workloads, done };
    for (let [state, now] = [from, Date.now()]; ; ) {
      const decision = decide(intent, observed, state, now);
      const { namespaces, workloads: single } = decision.unread;
      const unread = new Set([...namespaces, ...[...single.values()].map(({ namespace }) => namespace)]);
      await Promise.all([...unread].map((namespace) => this.list(namespace)));
      if (unread.size > 0) continue;

      state = decision.nextState;
      const until = decision.report.wait?.until;
      if (hasActions(decision.actions)) this.apply(decision, now);
      else if (until === undefined) return decision.report;
      else now = until;
    }
  }

  private async list(namespace: string): Promise<void> {
    const { source } = this.intent;
    const workloads = await listWorkloads(this.snapshot.cluster.client, namespace, (kind, object) =>
      supposedHealthy(workloadOf(kind, object, source.kind)),
    ).catch(tolerate(403));
    if (!workloads) this.unlisted.add(namespace);
    this.listed.set(namespace, workloads ?? []);
  }

  private apply({ actions }: Decision, now: number): void {
    const { snapshot, intent } = this;
    for (const { revision, payload } of actions.storeRevisions) {
      const address = revisionAddress(snapshot.policy.productNamespace, intent.owner, revision);
      this.revisions.set(revision, Document.of(encodeRevision(address, intent, payload)));
    }
    for (const { kind, revision, changes, wave } of actions.deliveries) {
      const batch = kind === 'batch' && changes.some(this.isVisible) ? ++this.batches : undefined;
      for (const change of changes) {
        const { key, namespace } = change.place;
        snapshot.see(change.place, outcomeOf(change, intent.owner, revision, now));
        const restarts = this.unlisted.has(namespace) ? undefined : (this.changes.get(key)?.restarts ?? []);
        if (this.isVisible(change)) this.changes.set(key, { change, batch, wave, restarts });
      }
    }
    for (const restart of actions.restarts) this.restart(restart);
    for (const { place, observed } of actions.clearRestarts)
      snapshot.see(place, { ...observed, metadata: withoutPendingRestarts(observed.metadata) });
    for (const { id } of actions.deleteRevisions) this.done.add(id);
  }

  private restart({ workload, mark, verdict }: Restart): void {
    const others = this.listed.get(workload.namespace) ?? [];
    this.listed.set(
      workload.namespace,
      others.map((each) => (each.key === workload.key ? { ...each, mark } : each)),
    );
    const restarts = this.changes.get(verdict.place.key)?.restarts;
    if (!workload.isPaused && !restarts?.includes(workload.key)) restarts?.push(workload.key);
  }
}
