// The order of a rollout, and its division into batches.

import { revisionOn } from '../../core/plan/observed.ts';
import type { Change } from '../../core/plan/verdict.ts';
import { parseKey } from '../../shared/api/address.ts';
import type { Strategy } from '../../shared/api/intent.ts';
import { compareText } from '../../shared/api/names.ts';
import { matchesSelector } from '../../shared/api/selector.ts';
import type { Rollout } from '../../shared/api/status.ts';
import type { Facts } from './facts.ts';
import { isUnproven } from './restart-list.ts';

export interface Batch {
  /** An index into the waves; their number for the namespaces that match none. */
  wave: number;
  changes: Change[];
  /** Whether all its changes have been tried under this revision, and failed. */
  retry: boolean;
}

/** No wave can have this name. */
const THE_REST = '(the rest)';

export function waveName({ waves }: Strategy, wave: number): string | undefined {
  return waves.length === 0 ? undefined : (waves[wave]?.name ?? THE_REST);
}

export function waveOf({ intent, namespaces }: Pick<Facts, 'intent' | 'namespaces'>, namespace: string): number {
  const { waves } = intent.strategy;
  const index = waves.findIndex(({ namespaceSelector }) =>
    matchesSelector(namespaceSelector, namespaces.get(namespace)?.labels ?? {}),
  );
  return index < 0 ? waves.length : index;
}

/** A namespace's position among first deliveries, as text that sorts. */
export function rankOf(wave: number, namespace: string): string {
  return `${String(wave).padStart(2, '0')}/${namespace}`;
}

interface Stop extends Batch {
  namespace: string;
  /** Whether a workload here has yet to recover from an earlier revision. */
  unproven: boolean;
  /** The oldest revision that it was given, or last failed to be given. */
  lastTurn: number;
}

/**
 * Waves in order; within one, the namespace whose turn was longest ago, then by name. So a source that changes often
 * is served round robin, and a failing target has one turn per revision: its retries come after everyone else.
 * A namespace that the gate has not passed goes first, so that a fix reaches it, and a second mistake no other.
 */
export function intoBatches(changes: readonly Change[], { revision, restarts = [] }: Rollout, facts: Facts): Batch[] {
  const unproven = new Set(restarts.filter(isUnproven).map(({ workload }) => parseKey(workload)?.namespace));
  const stops = new Map<string, Stop>();
  for (const change of changes) {
    const { namespace, key } = change.place;
    const triedUnder = facts.failures.get(key)?.revision;
    const stop = stops.get(namespace) ?? {
      namespace,
      wave: waveOf(facts, namespace),
      changes: [],
      retry: true,
      unproven: unproven.has(namespace),
      lastTurn: Number.MAX_SAFE_INTEGER,
    };
    stop.changes.push(change);
    stop.retry &&= triedUnder === revision;
    // Among retries, the one that has been due for longest goes first.
    const turn =
      triedUnder === revision ? (facts.failures.get(key)?.retryAt ?? 0) : (triedUnder ?? revisionOn(change.observed));
    stop.lastTurn = Math.min(stop.lastTurn, turn);
    stops.set(namespace, stop);
  }
  const ordered = [...stops.values()].sort(
    (a, b) =>
      Number(a.retry) - Number(b.retry) ||
      a.wave - b.wave ||
      Number(b.unproven) - Number(a.unproven) ||
      a.lastTurn - b.lastTurn ||
      compareText(a.namespace, b.namespace),
  );

  const batches: Batch[] = [];
  let room = 0;
  for (const { wave, retry, changes: inNamespace } of ordered) {
    if (room === 0 || batches.at(-1)?.wave !== wave) {
      batches.push({ wave, retry, changes: [] });
      room = facts.intent.strategy.batchSize;
    }
    batches.at(-1)?.changes.push(...inNamespace);
    room--;
  }
  return batches;
}

/** Records a batch: before it is written, so that a crash cannot double it, and again after, to start the wait. */
export function withBatch(rollout: Rollout, strategy: Strategy, { wave, retry, changes }: Batch, now: number): Rollout {
  let { frontier } = rollout.progress;
  for (const { action, place } of changes) {
    const rank = rankOf(wave, place.namespace);
    if (action === 'create' && frontier !== undefined && rank > frontier) frontier = rank;
  }
  const time = new Date(now).toISOString();
  const recorded = { ...rollout, lastBatchTime: time, progress: { ...rollout.progress, frontier, paceFrom: time } };
  // Or a target that keeps failing would begin its wave's pause again and again.
  if (retry) return recorded;
  return { ...recorded, wave: waveName(strategy, wave), progress: { ...recorded.progress, pauseFrom: time } };
}
