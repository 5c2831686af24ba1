// What a rollout reasons about: the observations, and the verdicts that follow from them.
import { keyOf } from '../../shared/api/address.ts';
import type { Approval } from '../../shared/api/approval.ts';
import { allowsRestarts } from '../../shared/api/consent.ts';
import { concernsWorkloads, type Intent } from '../../shared/api/intent.ts';
import { CHECKSUM, isCopy, JOINED } from '../../shared/api/markers.ts';
import type { Target } from '../../shared/api/targets.ts';
import type { Payload } from '../content/payload.ts';
import type { Failures } from '../failures.ts';
import type { MetricLookup } from '../metrics.ts';
import type { ObservedObject } from '../plan/observed.ts';
import { changesData, type Explanation, isWrite, type Plan, type Verdict, type Write } from '../plan/verdict.ts';
import type { ClusterView } from '../plan/view.ts';
import type { WorkloadLookup } from '../workloads/lookup.ts';
import { type Rollout, type WatchedWorkload, wasStable } from './state.ts';

export interface Inputs {
  intent: Intent;
  view: ClusterView;
  now: number;
  /** Unset while there is nothing to serve. */
  payload: Payload | undefined;
  /** Against that payload. */
  plan: Plan;
  /** The verdict on the target with this key, if it is one and can be reached. */
  verdictAt(key: string): Verdict | undefined;
  /** Judges a target against the stable revision, while that is needed and can be served. Not every target may get it. */
  againstStable: ((target: Target) => Verdict | undefined) | undefined;
  /** Gives a write what it must carry for a rollback to be possible afterwards. */
  keepingRollback(write: Write): Write;
  /** Whether there is something to roll back to, even if it cannot be read just now. */
  canRollBack: boolean;
  /** Whether the rollout's own revision is known to be stored, or need not be. */
  isStored: boolean;
  /** Something that the rollout needs is missing, such as rights on workloads. */
  blocker: Explanation | undefined;
  /** Why the payload fails a content check. */
  invalidContent: Explanation | undefined;
  approval: Approval | undefined;
  workloads: WorkloadLookup;
  metrics: MetricLookup;
  failures: Failures;
  done: ReadonlySet<string>;
}

/** The object that a verdict is about, if it is ours or about to be. */
export function copyIn(verdict: Verdict | undefined): ObservedObject | undefined {
  return verdict && 'observed' in verdict ? verdict.observed : undefined;
}

/**
 * Whether the wanted content is what was last written to this copy. This is the one meaning of "has the content":
 * neither a hold, nor damage, nor labels that something keeps altering may hide a copy from the gate.
 */
export function hasContent(verdict: Verdict | undefined, { payload }: Pick<Inputs, 'payload'>): boolean {
  if (verdict?.action === 'none') return true;
  const copy = copyIn(verdict);
  if (!verdict || !copy || !payload) return false;
  const { [CHECKSUM]: written, [JOINED]: joined } = copy.metadata.annotations ?? {};
  const wanted = payload.in(verdict.place.namespace);
  if (written !== (joined ? wanted.checksumAs(copy.keys.type) : wanted.checksum)) return false;
  // An object that was released and then edited still bears its old checksum.
  return !isWrite(verdict) || verdict.damaged || !changesData(verdict);
}

/** Whether somebody has changed the data that we wrote. Further keys count only under a hold. */
export function isAltered(verdict: Verdict | undefined, { payload }: Pick<Inputs, 'payload'>): boolean {
  const copy = copyIn(verdict);
  if (!verdict || !copy || !payload || verdict.action === 'none') return false;
  return verdict.action === 'hold' ? copy.keys.isEdited : !copy.keys.holds(payload.in(verdict.place.namespace));
}

/** Whether the rollout takes copies back to content that has been stable. That waits for nothing optional. */
export function isRollback(rollout: Rollout, inputs: Inputs): boolean {
  const hasOtherContent = (verdict: Verdict): boolean =>
    isWrite(verdict) &&
    verdict.observed !== undefined &&
    isCopy(verdict.observed.metadata) &&
    !hasContent(verdict, inputs);
  return wasStable(rollout, inputs.intent) && inputs.plan.targets.some(hasOtherContent);
}

/** Whether the CR restarts or judges workloads, and may do so in this namespace. */
export function mayRestartIn(name: string, { intent, view }: Pick<Inputs, 'intent' | 'view'>): boolean {
  const namespace = view.namespaces.get(name);
  const isWanted = concernsWorkloads(intent.strategy) && view.policy.workloadRestarts;
  return isWanted && namespace !== undefined && allowsRestarts(intent, namespace, view.policy);
}

export function namespaceOfWatched({ key }: Pick<WatchedWorkload, 'key'>): string {
  return key.split('/')[1] ?? '';
}

/** A status can be edited, so a workload that it lists counts only beside a target where the CR may restart. */
export function verdictOnCopyOf(watched: WatchedWorkload, inputs: Inputs): Verdict | undefined {
  const namespace = namespaceOfWatched(watched);
  if (!mayRestartIn(namespace, inputs)) return undefined;
  return inputs.verdictAt(keyOf({ kind: inputs.intent.output.kind, namespace, name: watched.copy }));
}
