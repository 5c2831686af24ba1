// One pass over the annotated workloads of a namespace. What is kept in memory here is safe to lose, since each
// workload holds its record in an annotation.

import { hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import {
  type Comparison,
  candidatesOf,
  compareWithSeen,
  type Follower,
  holdsSlot,
  type Notice,
  nextToRestart,
  objectId,
  parseObjectId,
  restartDueAt,
} from '../../core/index.ts';
import { type DataKind, describe } from '../../shared/api/address.ts';
import { RELOAD_STATE } from '../../shared/api/markers.ts';
import { listSome } from '../../shared/api/names.ts';
import { describeHalt, type ReloadState, type Seen, type UnprovenRestart } from '../../shared/api/reload-state.ts';
import { ApiError, hasCode } from '../../shared/kube/api-error.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import { NEVER } from '../../shared/time.ts';
import { RELIST_PERIOD_MS } from '../cache/memory-quotas.ts';
import type { Requests } from '../requests.ts';
import type { Services } from '../services.ts';
import { NamedObjects, namedBy } from './named.ts';
import { FollowedObjects, Needs } from './objects.ts';
import type { Slots } from './slots.ts';
import { Trials } from './trials.ts';
import type { AnnotatedWorkload, AnnotatedWorkloads } from './workloads.ts';
import { WorkloadWriter } from './writer.ts';

/** Long enough for the watch to bring the version that a write has conflicted with. */
const NEXT_PASS_MS = 100;
const LONGEST_REFUSAL = 300;

/**
 * A separate backoff key for writes of a workload's record, so that a fight over the annotation does not delay the
 * workload's trial.
 */
function recordKey({ key }: AnnotatedWorkload): string {
  return `record ${key}`;
}

export class NamespaceReloader {
  private readonly objects: FollowedObjects;
  private readonly named: NamedObjects;
  private readonly trials: Trials;
  private readonly writer: WorkloadWriter;
  /** By workload: when the syncer first saw a change that the workload has yet to be restarted for. */
  private changedAt = new Map<string, number>();
  /** The problems that have been posted, each with its workload's uid. */
  private posted = new Set<string>();
  private wakeAt = NEVER;

  constructor(
    private readonly services: Services,
    private readonly workloads: AnnotatedWorkloads,
    private readonly requests: Requests,
    private readonly slots: Slots,
  ) {
    this.objects = new FollowedObjects(services, requests);
    this.named = new NamedObjects(services, requests);
    this.trials = new Trials(services);
    this.writer = new WorkloadWriter(services, workloads);
  }

  /** Returns whether a pass is needed. */
  noteChange(kind: DataKind, name: string, exists: boolean): boolean {
    return [this.objects.noteChange(objectId(kind, name)), this.named.noteChange(kind, name, exists)].includes(true);
  }

  noteMissedEvents(): void {
    this.objects.noteMissedEvents();
    this.named.noteMissedEvents();
  }

  /** Resolves to the time of the next pass. */
  async pass(): Promise<number> {
    const { requests, writer, trials } = this;
    const startedAt = this.services.clock();
    this.wakeAt = NEVER;
    trials.keepOnly(this.entries);
    await this.forEach(
      this.entries.filter((each) => trials.dueAt(each) <= startedAt),
      (each) => this.judge(each),
    );
    await this.forEach(
      this.entries.filter(({ lacksTemplate }) => lacksTemplate),
      (each) => writer.read(each),
    );
    await this.forEach(
      this.entries.filter(({ settings }) => !settings),
      (each) => writer.record(each, undefined),
    );

    const { entries } = this;
    const comparisons = await this.compare(entries);
    const restarted = await this.restartNext(entries, comparisons);
    const unrecorded = [...comparisons].filter(
      ([entry, { changed, seenMeanwhile }]) =>
        !restarted.has(entry) &&
        requests.backoffs.isDue(recordKey(entry)) &&
        (entry.isRecordBehind ||
          (entry.state?.refusal !== undefined && changed.length === 0) ||
          !isDeepStrictEqual(seenMeanwhile, this.seenBy(entry))),
    );
    const toRecord = new Map(unrecorded.map(([entry, { seenMeanwhile }]) => [entry, seenMeanwhile]));
    await this.forEach([...toRecord.keys()], (entry) => this.recordSeen(entry, toRecord.get(entry) ?? []));

    const open = new Set(entries.flatMap((each) => [each.key, recordKey(each)]));
    for (const key of requests.backoffs.all.keys())
      if (!open.has(key) && !this.objects.isNeeded(key)) requests.backoffs.clear(key);
    for (const { retryAt } of requests.backoffs.all.values()) if (retryAt > startedAt) this.wake(retryAt);
    for (const each of this.entries) if (requests.backoffs.isDue(each.key)) this.wake(trials.dueAt(each));
    return this.wakeAt;
  }

  /** The workloads that have failed after a restart, or for which a request keeps failing. */
  get halted(): AnnotatedWorkload[] {
    return this.entries.filter(({ key, state }) => state?.restart?.failure ?? this.requests.backoffs.all.has(key));
  }

  private get entries(): AnnotatedWorkload[] {
    return this.workloads.in(this.requests.tenant.namespace);
  }

  private wake(time: number): void {
    this.wakeAt = Math.min(this.wakeAt, time);
  }

  /**
   * The fingerprints in the workload's record. Those made with a lost revision key cannot be compared, and are ignored.
   */
  private seenBy({ state }: AnnotatedWorkload): readonly Seen[] {
    return state?.keyId === this.services.revisionKey.id ? state.seen : [];
  }

  private stateOf({ uid, state }: AnnotatedWorkload, seen: Seen[]): ReloadState {
    return { uid, keyId: this.services.revisionKey.id, seen, restart: state?.restart };
  }

  /**
   * Runs the task for each workload that is not backing off. A workload whose task fails backs off, and holds up no
   * other.
   */
  private forEach(
    entries: readonly AnnotatedWorkload[],
    task: (entry: AnnotatedWorkload) => Promise<unknown>,
  ): Promise<void> {
    const { requests } = this;
    const run = async (entry: AnnotatedWorkload): Promise<void> => {
      const attempt = (): Promise<unknown> =>
        task(entry).catch((error: unknown) => {
          if (!hasCode(error, 409) && !hasCode(error, 404)) throw error;
          this.wake(this.services.clock() + NEXT_PASS_MS);
        });
      const failure = !(await requests.attempt(entry.key, attempt)) && requests.backoffs.all.get(entry.key);
      if (failure && failure.attempts === 1)
        this.warn(
          entry,
          'RestartFailed',
          `is not restarted for changes while a request for it fails: ${failure.message}`,
        );
    };
    return requests.sideBySide(
      entries.filter(({ key }) => requests.backoffs.isDue(key)),
      run,
    );
  }

  private warn(entry: AnnotatedWorkload, reason: Notice['reason'], problem: string): void {
    const notice: Notice = { type: 'Warning', reason, message: `${describe(entry)} ${problem}` };
    this.services.events.postOnce(this.requests.tenant, RESOURCES[entry.kind], entry, notice);
  }

  private async judge(entry: AnnotatedWorkload): Promise<void> {
    const { state } = entry;
    if (!state?.restart) return;
    const restart = await this.trials.look(entry, state.restart);
    if (restart === state.restart) return;
    await this.writer.record(entry, { ...state, restart });
    if (restart) this.reportHalt(entry, restart);
  }

  private reportHalt(entry: AnnotatedWorkload, restart: UnprovenRestart): void {
    const { events, log } = this.services;
    const notice: Notice = {
      type: 'Warning',
      reason: 'RestartHalted',
      message: describeHalt(describe(entry), restart),
    };
    log.warn({ workload: entry.key, objects: restart.objects, error: restart.failure }, 'restarts halted');
    for (const id of restart.objects) {
      const object = { ...parseObjectId(id), namespace: entry.namespace, uid: this.objects.uidOf(id) ?? '' };
      events.post(this.requests.tenant, RESOURCES[object.kind], object, notice);
    }
  }

  /** Leaves out a workload while one of its objects cannot be read. */
  private async compare(entries: readonly AnnotatedWorkload[]): Promise<Map<AnnotatedWorkload, Comparison>> {
    const { requests, objects } = this;
    // A Deployment that holds a Rollout's template is left out, since the Rollout is restarted in its place.
    const holders = new Set(entries.flatMap(({ holder, settings }) => (settings && holder) ?? []));
    const asking = entries.flatMap((entry) => {
      const { kind, name, settings, lacksTemplate } = entry;
      const isLeftOut = lacksTemplate || (kind === 'Deployment' && holders.has(name));
      return settings && !isLeftOut ? { entry, settings, seen: this.seenBy(entry) } : [];
    });
    const found = await this.named.refresh(asking);

    const [needs, posted] = [new Needs(), new Set<string>()];
    const followers: (Follower & { entry: AnnotatedWorkload; ids: string[] })[] = [];
    await requests.computeEach(asking, (each) => {
      const { named, problems } = namedBy(each, found);
      const candidates = candidatesOf({ ...each, named });
      for (const [id, keys] of candidates) needs.add(id, keys);
      for (const { object, keys } of each.seen) if (candidates.has(object)) needs.add(object, keys);
      followers.push({ ...each, named, ids: [...candidates.keys()] });
      for (const problem of [...each.settings.problems, ...problems]) {
        const id = `${each.entry.uid} ${problem}`;
        if (!this.posted.has(id)) this.warn(each.entry, 'InvalidAnnotation', problem);
        posted.add(id);
      }
    });
    this.posted = posted;
    await objects.refresh(needs);

    const comparisons = new Map<AnnotatedWorkload, Comparison>();
    await requests.computeEach(followers, (follower) => {
      if (follower.ids.every((id) => objects.isKnown(id)))
        comparisons.set(
          follower.entry,
          compareWithSeen(follower, (id) => objects.at(id, follower.entry)),
        );
    });
    return comparisons;
  }

  /** Resolves to the workloads whose restart was attempted. */
  private async restartNext(
    entries: readonly AnnotatedWorkload[],
    comparisons: ReadonlyMap<AnnotatedWorkload, Comparison>,
  ): Promise<Set<AnnotatedWorkload>> {
    const { requests, slots } = this;
    const now = this.services.clock();
    const changedAt = new Map<string, number>();
    const turns = entries.map((entry) => {
      const { key, settings, state } = entry;
      const { changed = [] } = comparisons.get(entry) ?? {};
      const since = this.changedAt.get(key) ?? now;
      const dueAt = settings && changed.length > 0 ? restartDueAt(since, settings, state ?? {}) : NEVER;
      // A read that fails must not start the pause period again.
      if (dueAt !== NEVER || (!comparisons.has(entry) && this.changedAt.has(key))) changedAt.set(key, since);
      if (dueAt > now) this.wake(dueAt);
      return {
        entry,
        key,
        changed,
        unproven: state?.restart?.objects ?? [],
        isDue: dueAt <= now && requests.backoffs.isDue(key),
      };
    });
    this.changedAt = changedAt;

    const rolling = entries.filter(({ state }) => state?.restart && holdsSlot(state.restart, now));
    // A workload that was left out of the cache may have failed on the very change that the others are due for.
    const mayLackWorkloads = this.services.caches.quotas.entries.isExceededIn(requests.tenant.namespace);
    if (mayLackWorkloads && changedAt.size > 0) this.wake(now + RELIST_PERIOD_MS);
    const next = mayLackWorkloads ? [] : nextToRestart(turns).map(({ entry }) => entry);
    await slots.keepFor([...new Set([...rolling, ...next].map(({ key }) => key))]);
    const starting = next.filter(({ key }) => slots.has(key));
    await this.forEach(starting, (entry) => this.restart(entry, comparisons.get(entry)));
    // The next pass frees the slots of restarts that need no trial.
    if (starting.length > 0) this.wake(this.services.clock() + NEXT_PASS_MS);
    return new Set(starting);
  }

  private async restart(entry: AnnotatedWorkload, comparison: Comparison | undefined): Promise<void> {
    const { events, metrics, log } = this.services;
    if (!comparison) return;
    const { changed, seenAfterRestart } = comparison;
    const isMade = await this.writer
      .restart(entry, changed, this.stateOf(entry, seenAfterRestart))
      .catch((error: unknown) => this.recordRefusal(entry, error));
    if (!isMade) return;
    this.changedAt.delete(entry.key);
    metrics.restarts.inc();
    log.info({ workload: entry.key, objects: changed }, 'restarted');
    const message = `restarted for a change of ${listSome(changed)}`;
    events.post(this.requests.tenant, RESOURCES[entry.kind], entry, {
      type: 'Normal',
      reason: 'RestartedForChange',
      message,
    });
  }

  /**
   * Writes the refusal of a restart into the workload's record, and rethrows it. `status --problems` needs the record,
   * since an event expires. This write can succeed, since a policy that freezes pod templates still lets an annotation
   * through.
   */
  private async recordRefusal(entry: AnnotatedWorkload, error: unknown): Promise<never> {
    const { state } = entry;
    if (error instanceof ApiError && ![404, 409].includes(error.code) && state && state.refusal === undefined) {
      const refusal = error.message.slice(0, LONGEST_REFUSAL);
      await this.writer.record({ ...entry, version: undefined }, { ...state, refusal }).catch(() => undefined);
    }
    throw error;
  }

  private async recordSeen(entry: AnnotatedWorkload, seen: Seen[]): Promise<void> {
    const { requests } = this;
    const key = recordKey(entry);
    await this.writer.record(entry, this.stateOf(entry, seen));
    // A tool that keeps removing the annotation must not be fought at full speed.
    if (requests.noteChange(key, hash('sha256', JSON.stringify(seen), 'base64')) === 'contested')
      this.warn(
        entry,
        'RestartFailed',
        `keeps losing its annotation ${RELOAD_STATE}, so a change can be missed; have the tool that removes or reverts it leave it`,
      );
  }
}
