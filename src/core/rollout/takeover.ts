// What an attempt finds when it starts: copies that have its content already, and workloads that nobody has judged.
import { CHECKSUM } from '../../shared/api/markers.ts';
import { beginBake } from '../checks/bake.ts';
import { revisionOn } from '../plan/observed.ts';
import { isUnread, isWrite, type Verdict } from '../plan/verdict.ts';
import { isMarkFor, isMarkOf } from '../workloads/mark.ts';
import { usesAny } from '../workloads/usage.ts';
import type { Workload } from '../workloads/workload.ts';
import { copyIn, hasContent, type Inputs, isAltered, mayRestartIn } from './inputs.ts';
import { isRestartable, mountsOf } from './restart-needed.ts';
import { EARLIER_ATTEMPT, entryFor, NOT_RESTARTED, type Rollout, type WatchedWorkload } from './state.ts';
import { withEntries } from './watched.ts';

/** The copies that have the content, unless all have: a rollout then has nobody left to protect, and no pause to serve. */
export function earlyCopies(inputs: Inputs): Verdict[] {
  const { targets } = inputs.plan;
  const isBehind = (verdict: Verdict): boolean =>
    verdict.action === 'hold'
      ? !hasContent(verdict, inputs) || isAltered(verdict, inputs)
      : (isWrite(verdict) || isUnread(verdict)) && !hasContent(verdict, inputs);
  return targets.some(isBehind) ? targets.filter((verdict) => hasContent(verdict, inputs)) : [];
}

/** The copies that a rollout reached of which the gate has no record: an earlier CR's, or one without a gate. */
function unrecordedCopies({ stableRevision, ranUngated }: Rollout, { plan }: Inputs): Verdict[] {
  const checksumOf = (verdict: Verdict): string | undefined => copyIn(verdict)?.metadata.annotations?.[CHECKSUM];
  if (stableRevision !== undefined)
    return ranUngated ? plan.targets.filter((verdict) => revisionOn(copyIn(verdict)) > stableRevision) : [];
  const copies = plan.targets.filter(checksumOf);
  return new Set(copies.map(checksumOf)).size > 1 ? copies : [];
}

function entryAsItStands(workload: Workload, verdict: Verdict, rollout: Rollout, inputs: Inputs): WatchedWorkload {
  const { key, uid, mark, health } = workload;
  const written = revisionOn(copyIn(verdict));
  const reloads = !isRestartable(workload, inputs) && usesAny(mountsOf(workload), verdict.place.name);
  const revision = reloads || isMarkFor(mark, inputs.intent.owner, written) ? written : NOT_RESTARTED;
  const entry = {
    key,
    uid,
    copy: verdict.place.name,
    revision,
    attempt: hasContent(verdict, inputs) ? rollout.attempt : EARLIER_ATTEMPT,
    gated: true,
    provesNothing: revision === NOT_RESTARTED || undefined,
    reloads: reloads || undefined,
    restartedAt: inputs.now,
  };
  return health.state === 'healthy'
    ? {
        ...entry,
        step: 'RolledOut',
        replicas: health.available,
        unhealthySince: undefined,
        bake: beginBake(entry, rollout, inputs),
      }
    : { ...entry, step: 'RollingOut' };
}

/**
 * Lists the healthy workloads of the early copies, and the unhealthy ones that an unrecorded rollout may have broken.
 * Undefined until all could be looked at.
 */
export function withExistingUsers(rollout: Rollout, early: readonly Verdict[], inputs: Inputs): Rollout | undefined {
  const [isEarly, isUnrecorded] = [new Set(early), new Set(unrecordedCopies(rollout, inputs))];
  const copies = [...new Set([...isEarly, ...isUnrecorded])].filter(
    (verdict) => mayRestartIn(verdict.place.namespace, inputs) && !(isEarly.has(verdict) && isAltered(verdict, inputs)),
  );
  const lists = copies.map(({ place }) => inputs.workloads.in(place.namespace));
  if (lists.includes(undefined)) return undefined;

  const counts = ({ health, mark }: Workload, verdict: Verdict): boolean => {
    if (health.state === 'exempt') return false;
    if (health.state === 'healthy') return isEarly.has(verdict);
    if (isEarly.has(verdict) && rollout.stableRevision === undefined) return true;
    return isUnrecorded.has(verdict) && isMarkOf(mark, inputs.intent.owner);
  };
  const entries = copies.flatMap((verdict, index) =>
    (lists[index] ?? [])
      .filter((each) => usesAny(each.uses, verdict.place.name) && counts(each, verdict) && !entryFor(each, rollout))
      .map((each) => entryAsItStands(each, verdict, rollout, inputs)),
  );
  return withEntries({ ...rollout, ranUngated: false }, [...rollout.watched, ...entries]);
}
