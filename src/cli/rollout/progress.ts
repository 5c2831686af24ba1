// How far a rollout has come.
import type { CustomResource, Kind } from '../../shared/api/kind.ts';
import { isNewer } from '../../shared/kube/objects.ts';
import { conditionOf, isObserved, type Summary, summaryOf } from '../status/summary.ts';

export interface Progress extends Summary {
  outcome: 'complete' | 'failed' | 'pending';
}

/** The source as the user saw it. */
export type ObservedSource = { version: string } | 'missing' | 'unknown';

/** Waiting mends none of these. A syncer of the first release does not call them Stalled. */
const DEAD_ENDS = ['Halted', 'RolledBack', 'InvalidSpec'];
const BEHIND = { reason: 'NotObserved', message: "the syncer has not yet seen the source's current version" };

function describesSource(object: CustomResource, source: ObservedSource): boolean {
  const observed = object.status?.observedSourceVersion;
  // Without an observed version, the status already says that it has no source to serve.
  if (source === 'unknown' || observed === undefined) return true;
  return source !== 'missing' && !isNewer(source.version, observed);
}

/** A status counts only once it describes this spec and this source: an older one may well say Ready, or Halted. */
export function progressOf(kind: Kind, object: CustomResource, source: ObservedSource): Progress {
  const summary = summaryOf(kind, object);
  if (!isObserved(object)) return { ...summary, outcome: 'pending' };
  if (!describesSource(object, source))
    return { ...summary, ...BEHIND, waiting: undefined, ready: false, outcome: 'pending' };
  const isStalled = conditionOf(object, 'Stalled')?.status === 'True' && summary.reason !== 'RollingBack';
  if (isStalled || DEAD_ENDS.includes(summary.reason)) return { ...summary, outcome: 'failed' };
  if (!summary.ready) return { ...summary, outcome: 'pending' };
  if (summary.phase === 'Complete') return { ...summary, outcome: 'complete' };
  // Every target is in sync, and former copies are still being removed, or no copy can take the revision.
  const { reason, message } = conditionOf(object, 'Progressing') ?? summary;
  return { ...summary, reason, message, outcome: 'pending' };
}

/** The wait comes first, since a failing copy holds nothing up. */
export function describePending({ waiting, message }: Progress): string {
  return waiting && waiting.message !== message ? `${waiting.message}; ${message}` : message;
}

/** What holds a rollout that is not complete, to follow "is waiting: ". */
export function describeWait({ waiting, message }: Progress): string {
  return waiting?.message ?? message;
}
