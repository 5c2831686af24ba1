// The order of a rollout, and its division into batches.
import { concernsWorkloads, type Strategy } from '../../shared/api/intent.ts';
import { compareText } from '../../shared/api/names.ts';
import { requestFailureAt } from '../failures.ts';
import { revisionOn } from '../plan/observed.ts';
import type { Change } from '../plan/verdict.ts';
import { type Inputs, namespaceOfWatched } from './inputs.ts';
import { isOnTrial, isPassing, type Rollout } from './state.ts';

export interface Batch {
  /** An index into the waves; their number for the namespaces that match none. */
  wave: number;
  /** Those of one namespace are next to each other. */
  changes: Change[];
  /** Whether all its changes have been tried under this revision, and failed. */
  retry: boolean;
}

/** The status lists the workloads that a gate judges, and must fit one object. So a gated batch has at most so many. */
export const MOST_JUDGED = 500;

/** No wave can have this name. */
const THE_REST = '(the rest)';

export function waveName({ waves }: Strategy, wave: number): string | undefined {
  return waves.length === 0 ? undefined : (waves[wave]?.name ?? THE_REST);
}

/** A wave that has been renamed or removed counts as the first, so that no pause is lost with its name. */
export function waveNamed({ waves }: Strategy, name: string | undefined): number {
  return name === THE_REST
    ? waves.length
    : Math.max(
        0,
        waves.findIndex((wave) => wave.name === name),
      );
}

export function waveOf(namespace: string, { intent, view }: Pick<Inputs, 'intent' | 'view'>): number {
  return view.cache.targetsOf(intent, view.policy).waveOf(view.namespaces.get(namespace));
}

/** A namespace's position among first deliveries, as text that sorts. The status holds one, so this is a format. */
export function positionOf(namespace: string, inputs: Pick<Inputs, 'intent' | 'view'>): string {
  return `${String(waveOf(namespace, inputs)).padStart(2, '0')}/${namespace}`;
}

/** Whether anything comes between batches. If so, each is recorded in the status before it is written. */
export function isPaced(strategy: Strategy): boolean {
  const { intervalSeconds, waves, windows, settleSeconds } = strategy;
  return intervalSeconds + settleSeconds > 0 || waves.length + windows.length > 0 || concernsWorkloads(strategy);
}

interface NamespaceChanges extends Batch {
  namespace: string;
  /** Whether a workload here has yet to recover from an earlier revision. */
  needsFix: boolean;
  /** The oldest revision that it was given, or last failed to be given. */
  lastTurn: number;
}

/**
 * Waves in order; within one, the namespace whose turn was longest ago, then by name. So a source that changes often
 * is served round robin, and a failing target has one turn per revision: its retries come after everyone else.
 * Namespaces that the gate has not passed go first and alone, so that a fix reaches them, and a second mistake no other.
 */
function inOrder(changes: readonly Change[], rollout: Rollout, inputs: Inputs): NamespaceChanges[] {
  const unproven = isOnTrial(rollout, inputs.intent)
    ? rollout.watched.filter((each) => each.gated && !isPassing(each))
    : [];
  const needFix = new Set(unproven.map(namespaceOfWatched));
  const turns = new Map<string, NamespaceChanges>();
  for (const change of changes) {
    const { namespace } = change.place;
    const failure = requestFailureAt(inputs.failures, change.place);
    const isRetry = failure?.revision === rollout.revision;
    const turn = turns.get(namespace) ?? {
      namespace,
      wave: waveOf(namespace, inputs),
      changes: [],
      retry: true,
      needsFix: needFix.has(namespace),
      lastTurn: Number.MAX_SAFE_INTEGER,
    };
    turn.changes.push(change);
    turn.retry &&= isRetry;
    // Among retries, the one that has been due for longest goes first.
    turn.lastTurn = Math.min(
      turn.lastTurn,
      isRetry ? failure.retryAt : (failure?.revision ?? revisionOn(change.observed)),
    );
    turns.set(namespace, turn);
  }
  return [...turns.values()].sort(
    (a, b) =>
      Number(a.retry) - Number(b.retry) ||
      a.wave - b.wave ||
      Number(b.needsFix) - Number(a.needsFix) ||
      a.lastTurn - b.lastTurn ||
      compareText(a.namespace, b.namespace),
  );
}

export function intoBatches(changes: readonly Change[], rollout: Rollout, inputs: Inputs): Batch[] {
  const { batchSize, gate } = inputs.intent.strategy;
  const batches: Batch[] = [];
  let room = 0;
  let previous: NamespaceChanges | undefined;
  for (const turn of inOrder(changes, rollout, inputs)) {
    if (room === 0 || previous?.wave !== turn.wave || previous.needsFix !== turn.needsFix) {
      batches.push({ wave: turn.wave, retry: turn.retry, changes: [] });
      room = gate ? Math.min(batchSize, MOST_JUDGED) : batchSize;
    }
    batches.at(-1)?.changes.push(...turn.changes);
    room--;
    previous = turn;
  }
  return batches;
}
