import { assessSource } from '../../core/plan/source.ts';
import { type Change, isRemoval, isWrite } from '../../core/plan/verdict.ts';
import type { Intent } from '../../shared/api/intent.ts';
import type { Rollout } from '../../shared/api/status.ts';
import { type Batch, waveName, withBatch } from '../rollout/batches.ts';
import { runsFreely } from '../rollout/pace.ts';
import { copyAt, copyOf, withAnnounced } from '../rollout/restart-list.ts';
import { isOnTrial } from '../rollout/standing.ts';
import type { Step } from '../rollout/step.ts';
import { noticeOfChanges } from '../status/events.ts';
import type { Context } from './context.ts';
import { deliver } from './delivery.ts';
import { type ResourceRecord, Superseded } from './record.ts';
import type { Restarter } from './restarter.ts';

/** A long fan-out stops this often to report its progress, and to let other CRs have its place in the queue. */
const SLICE_MS = 5000;
/** When news arrives it stops sooner, though not so soon that constant news would leave it only planning. */
const SHORTEST_SLICE_MS = 200;

/** Carries out one step of a rollout. */
export class Execution {
  private readonly startedAt = performance.now();

  constructor(
    private readonly context: Context,
    private readonly record: ResourceRecord,
    private readonly intent: Intent,
    private readonly restarter: Restarter,
  ) {}

  /** `announce` stores a state ahead of the writes that it describes. Returns the state after them. */
  async run(step: Step, announce: (rollout: Rollout) => Promise<void>): Promise<Rollout | undefined> {
    const { strategy } = this.intent;
    const { urgent, fallbacks, batches } = step;
    await this.confirm([...urgent, ...batches.flatMap(({ changes }) => changes)]);
    let { rollout } = step;
    if (!rollout) {
      await this.make(urgent, 0, 0, 'Synced', 'without a source');
      return undefined;
    }

    const { revision, stableRevision = revision } = rollout;
    const blind = new Set<Change>();
    if (!runsFreely(strategy)) {
      rollout = await this.lookAhead(step, rollout, blind);
      if (batches[0]) rollout = withBatch(rollout, strategy, batches[0], this.context.clock());
      if (batches[0] || strategy.restartWorkloads) await announce(rollout);
    }

    const sighted = (changes: readonly Change[]): Change[] => changes.filter((change) => !blind.has(change));
    await this.make(sighted(urgent), revision, revision, 'Synced', `revision ${revision}`);
    await this.make(sighted(fallbacks), stableRevision, revision, 'StableServed', `stable revision ${stableRevision}`);
    for (const batch of batches) {
      const made = await this.make(
        sighted(batch.changes),
        revision,
        revision,
        'BatchApplied',
        this.describe(batch, rollout),
      );
      // Only what was made counts: a slice may have ended early, and a retry that lands is part of its wave.
      const outcome = { wave: batch.wave, changes: made, retry: batch.retry && made.length === 0 };
      rollout = withBatch(rollout, strategy, outcome, this.context.clock());
      if (this.context.isTouched() || this.context.isStopping() || this.isOutOfTime()) break;
    }
    return rollout;
  }

  /** Lists the restarts that the step calls for. Changes whose workloads could not be listed are added to `blind`. */
  private async lookAhead(
    { urgent, fallbacks, batches }: Step,
    rollout: Rollout,
    blind: Set<Change>,
  ): Promise<Rollout> {
    const { revision, stableRevision = revision } = rollout;
    const ahead = [
      await this.restarter.lookAhead([...urgent, ...batches.flatMap(({ changes }) => changes)], revision, rollout),
      await this.restarter.lookAhead(fallbacks, stableRevision, rollout),
    ];
    for (const change of ahead.flatMap((each) => each.blind)) blind.add(change);
    const disturbances = ahead.flatMap((each) => each.disturbances);
    return withAnnounced(rollout, this.intent, disturbances);
  }

  private describe(batch: Batch, rollout: Rollout): string {
    const { intent } = this;
    const wave = waveName(intent.strategy, batch.wave);
    const copies = new Set(batch.changes.map(copyAt));
    const isUnjudged =
      isOnTrial(rollout, { intent }) && !rollout.restarts?.some((each) => each.gated && copies.has(copyOf(each)));
    return `revision ${rollout.revision}${wave ? `, wave ${wave}` : ''}${isUnjudged ? ', with no healthy workload for the gate to judge' : ''}`;
  }

  /** Nothing is removed on a cache's word. Nor is a mirror repaired, since the garbage collector may be at work. */
  private async confirm(changes: readonly Change[]): Promise<void> {
    const removals = changes.filter(isRemoval);
    const mayFightCollector =
      this.intent.legacyMarkers.ownerReference && changes.some((change) => isWrite(change) && change.damaged);
    if (removals.length > 0 || mayFightCollector) await this.record.confirm();
    if (!removals.some(({ cause }) => cause === 'SourceMissing')) return;
    const live = await this.context.caches.objects.readLive(this.intent.source);
    if (assessSource(this.intent, live, this.context.settings.policy).found) throw new Superseded();
  }

  private async make(
    changes: readonly Change[],
    revision: number,
    turn: number,
    reason: string,
    preface: string,
  ): Promise<Change[]> {
    if (changes.length === 0) return [];
    const { context, record, intent } = this;
    // A batch of limited size, or one that has been announced, is finished whatever the time.
    const isDivisible = runsFreely(intent.strategy) && !Number.isFinite(intent.strategy.batchSize);
    const shouldStop = (): boolean => record.isOutdated() || (isDivisible && this.isOutOfTime());
    const made = await deliver(context, changes, { owner: intent.owner, revision, turn, shouldStop });
    if (made.length > 0) record.noteWrite();
    const news = made.filter(({ place }) => !context.failures.isRepetitive(place.key));
    if (news.length > 0) context.events.post(record.declaration, noticeOfChanges(reason, preface, news));
    return made;
  }

  private isOutOfTime(): boolean {
    return performance.now() - this.startedAt > (this.context.isTouched() ? SHORTEST_SLICE_MS : SLICE_MS);
  }
}
