// The list of restarts in a rollout's state. A restart is announced before its copy is written, owed once that write
// is seen, and then made. A gated one stays until its workload has passed the gate.

import { changedKeys, isUnread, isWrite, type Place, type Verdict } from '../../core/plan/verdict.ts';
import type { Health } from '../../core/workloads/health.ts';
import { parseKey } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import type { Restart, Rollout } from '../../shared/api/status.ts';
import { hasFailed, isOnTrial } from './standing.ts';

/** A write that is about to bring a copy new content, and the workloads that use what it changes. */
export interface Disturbance {
  namespace: string;
  copy: string;
  revision: number;
  affected: { workload: string; health: Health }[];
}

/** The copy that a restart is for, as it is now. */
export interface SeenCopy {
  /** Against the rollout's revision. */
  verdict: Verdict;
  /** The revision that was last written to it. Unset unless it is there and ours. */
  stamp: number | undefined;
}

/** Finds nothing for a workload that the CR may not restart. */
export type FindCopy = (restart: Restart) => SeenCopy | undefined;

export function isOwed({ awaitsCopy, restartTime }: Restart): boolean {
  return !awaitsCopy && restartTime === undefined;
}

/** Its workload's copy has changed under a gate, which has not passed it since. */
export function isUnproven({ gated, awaitsCopy }: Restart): boolean {
  return gated && !awaitsCopy;
}

/** The copy that a restart is for, as `namespace/name`. */
export function copyOf({ workload, copy }: Restart): string {
  return `${parseKey(workload)?.namespace}/${copy}`;
}

/** A place, named as by `copyOf`. */
export function copyAt({ place }: { place: Place }): string {
  return `${place.namespace}/${place.name}`;
}

/** Of two entries that say the same of one workload, the later counts. */
function withList(rollout: Rollout, restarts: readonly Restart[]): Rollout {
  const slotOf = ({ workload, copy, awaitsCopy }: Restart): string => (awaitsCopy ? `${workload} ${copy}` : workload);
  return { ...rollout, restarts: [...new Map(restarts.map((restart) => [slotOf(restart), restart])).values()] };
}

/**
 * Announces restarts. The write may never land, so an announcement stands beside what is already known of its workload.
 * One that was unhealthy before its batch does not count, unless it is still gated from a restart of ours.
 */
export function withAnnounced(rollout: Rollout, intent: Intent, disturbances: readonly Disturbance[]): Rollout {
  const coming = new Map(disturbances.map(({ namespace, copy, revision }) => [`${namespace}/${copy}`, revision]));
  const isOvertaken = (restart: Restart): boolean =>
    restart.awaitsCopy === true && (coming.get(copyOf(restart)) ?? restart.revision) !== restart.revision;
  const listed = (rollout.restarts ?? []).filter((restart) => !isOvertaken(restart));
  const unproven = new Set(intent.strategy.gate ? listed.filter(isUnproven).map(({ workload }) => workload) : []);
  const announced = disturbances.flatMap(({ copy, revision, affected }) =>
    affected.map(({ workload, health }) => {
      const gated = unproven.has(workload) || (health.state === 'healthy' && isOnTrial(rollout, { intent }));
      return { workload, copy, revision, gated, awaitsCopy: true };
    }),
  );
  return withList(rollout, [...listed, ...announced]);
}

/** Neither a repair nor a change of metadata counts, since something may go on undoing those for ever. */
function awaitsContent(verdict: Verdict): boolean {
  return isWrite(verdict) && !verdict.damaged && changedKeys(verdict).length > 0;
}

/** A pinned revision keeps its number when a key filter narrows it, so the stamp alone does not tell. */
function hasLanded({ revision }: Restart, rollout: Rollout, { verdict, stamp }: SeenCopy): boolean {
  return stamp === revision && !(revision === rollout.revision && awaitsContent(verdict));
}

function mayYetBeWritten(verdict: Verdict, { progress }: Rollout): boolean {
  if (verdict.action === 'none') return progress.rollback === true;
  return isWrite(verdict) || isUnread(verdict) || verdict.action === 'wait';
}

/** Takes in what has become of the copies: a restart is owed once its write has landed, and struck if none will. */
export function withSeen(rollout: Rollout, findCopy: FindCopy): Rollout {
  const restarts = (rollout.restarts ?? []).flatMap((restart) => {
    const copy = findCopy(restart);
    // After a failure nothing is touched, and a canary that has left the targets may be back for the next attempt.
    if (!copy) return hasFailed(rollout) && restart.restartTime !== undefined ? restart : [];
    if (restart.restartTime !== undefined) return restart;
    const isWritten = restart.awaitsCopy ? hasLanded(restart, rollout, copy) : copy.stamp !== undefined;
    if (isWritten) return { ...restart, awaitsCopy: undefined };
    return mayYetBeWritten(copy.verdict, rollout) ? restart : [];
  });
  return withList(rollout, restarts);
}

/**
 * The owed restarts to make now, each for the revision that its copy has. One whose copy is about to change waits for
 * that, and after a failed gate nothing is restarted except onto the stable revision.
 */
export function dueRestarts(rollout: Rollout, findCopy: FindCopy): Restart[] {
  return (rollout.restarts ?? []).filter(isOwed).flatMap((restart) => {
    const copy = findCopy(restart);
    if (copy?.stamp === undefined) return [];
    const isDue = hasFailed(rollout) ? copy.stamp === rollout.stableRevision : !awaitsContent(copy.verdict);
    return isDue ? { ...restart, revision: copy.stamp } : [];
  });
}

export function withMade(rollout: Rollout, made: readonly Restart[], now: number): Rollout {
  const restartTime = new Date(now).toISOString();
  const byWorkload = new Map(made.map((restart) => [restart.workload, restart]));
  const restarts = rollout.restarts?.flatMap((listed) => {
    const restart = isOwed(listed) ? byWorkload.get(listed.workload) : undefined;
    if (!restart) return listed;
    return restart.gated ? { ...restart, restartTime } : [];
  });
  return { ...rollout, restarts };
}
