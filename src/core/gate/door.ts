// Under a gate, every write and removal of a copy must pass `mayReceive`, which refuses unless a rule allows it.

import { ROLLS_BACK_TO } from '../../shared/api/markers.ts';
import { listSome, quote } from '../../shared/api/names.ts';
import type { Target } from '../../shared/api/targets.ts';
import { withAnnotations } from '../plan/marks.ts';
import { hasContent, waveOf } from '../plan/progress.ts';
import {
  type Change,
  changesChecksum,
  changesData,
  type Explanation,
  isFirstDelivery,
  isWrite,
  type Place,
  type Removal,
  type Verdict,
  type Write,
} from '../plan/verdict.ts';
import { available, type Consumer, isWorkload, keysUsed, namespaceOf, type Workload } from './consumers.ts';
import {
  changeTimeOfKeys,
  consumersIn,
  type GateInputs,
  isAccepted,
  isInFirstWave,
  keysChangedBy,
  keysJudged,
  keysLackingAt,
  lastSeenIn,
  mayRestartIn,
  provenKeys,
  type Read,
  verdictOnCopyOf,
  whyUnjudged,
  workloadAt,
} from './inputs.ts';
import { EVERY_KEY, intersect, isEmpty, type KeySet, keysOf, NO_KEY, overlap, union, without } from './keys.ts';
import { isMarkOf } from './mark.ts';
import { type Gate, isBroken, type Subject, type Trial } from './state.ts';
import { allowance, brokenNamespaces } from './unrecovered.ts';

import { holdersOf } from './witnesses.ts';

/** With `isTried`, the write brings an unproven value to a consumer, and so belongs in a batch that the gate judges. */
export interface Yes {
  answer: 'yes';
  isTried: boolean;
}

export interface No extends Explanation {
  answer: 'no';
  /** The keys whose proof would open the door. */
  keys: KeySet;
  /** The namespace could be the canary if no other can. */
  isLastResort?: boolean;
}

export interface Unknown {
  answer: 'unknown';
  reads: Read[];
}

export type Answer = Yes | No | Unknown;

export interface Request {
  change: Change;
  /** Which revision a write brings. */
  revision: 'current' | 'stable';
  /** Whether the target is known never to have had a copy. */
  isFirstCopy?: boolean;
  /** Whether no other namespace can go next. */
  isLastResort?: boolean;
}

const YES: Yes = { answer: 'yes', isTried: false };
const TRIED: Yes = { answer: 'yes', isTried: true };

/** Whether the change can be made only within a rollout: as a trial, or once its values are proven. */
export function needsTrial(answer: Answer | undefined): boolean {
  return answer?.answer === 'no' || (answer?.answer === 'yes' && answer.isTried);
}

function listing({ namespace }: Place): Unknown {
  return { answer: 'unknown', reads: [{ namespace }] };
}

function consumedAt({ key }: Place, consumers: readonly Consumer[]): KeySet {
  return union(consumers.map((each) => keysUsed(each, key)));
}

export class Door {
  private readonly proven: KeySet;
  /** Set while more namespaces are broken than `maxFailedNamespaces` allows. */
  private readonly tooManyBroken: ReadonlySet<string> | undefined;
  private readonly canaries = new Map<KeySet | string, string | Unknown | undefined>();
  private readonly unproven = new Map<KeySet, KeySet>();
  private onTrial: ReadonlyMap<Verdict | undefined, Subject | Trial> | undefined;

  constructor(
    private readonly gate: Gate,
    private readonly inputs: GateInputs,
    /** Whether the stable revision can be given to this target. */
    private readonly hasStableFor: (place: Target) => boolean,
  ) {
    this.proven = provenKeys(gate, inputs);
    const broken = brokenNamespaces(gate, inputs);
    this.tooManyBroken = broken.size > 0 && broken.size > allowance(inputs) ? broken : undefined;
  }

  mayReceive(request: Request): Answer {
    const { change } = request;
    if (!isWrite(change)) return this.mayDelete(change);
    const { intent, hasStableContent } = this.inputs;
    if (!intent.strategy.gate || change.revokes) return YES;
    const isRepair = change.observed
      ? change.damaged && !changesChecksum(change)
      : this.hasReached(change) && !this.awaitsWrite(change);
    if (isRepair || !changesData(change)) return YES;
    const isStable = request.revision === 'stable' || hasStableContent;
    if (isFirstDelivery(change, intent)) {
      // Where the stable revision could be given instead, the current one is a change from that.
      const isOnlyChoice = request.isFirstCopy && !this.hasStableFor(change.place);
      return isStable || isOnlyChoice ? YES : this.mayChange(change, this.keysNewTo(change), request);
    }
    const back = isStable ? this.mayGoBack(change) : undefined;
    if (back && (back.answer !== 'no' || request.revision === 'stable')) return back;
    return this.mayChange(change, keysChangedBy(change), request);
  }

  /** Whether the current revision has been given to this copy for a trial, or is about to be. */
  hasReached(verdict: Verdict): boolean {
    return this.subjectAt(verdict) !== undefined;
  }

  /** Whether the copy's batch has begun, and its write has yet to land. */
  awaitsWrite(verdict: Verdict): boolean {
    const subject = this.subjectAt(verdict);
    return subject !== undefined && 'step' in subject && subject.step === 'AwaitingCopy';
  }

  /** Gives a write of the current revision what the gate must later know about the copy. */
  withMarkers(write: Write): Write {
    const { intent, stable, stableRevision, newKeys } = this.inputs;
    if (!intent.strategy.gate) return write;
    const { observed, place } = write;
    const number = String(stableRevision);
    const hadStable = observed
      ? observed.metadata.annotations?.[ROLLS_BACK_TO] === number ||
        (stable && observed.keys.holds(stable.in(place.namespace)))
      : this.hasReached(write) && !this.awaitsWrite(write);
    const needsMarker = hadStable && !isEmpty(without(newKeys, this.gate.provenStable));
    return {
      ...write,
      isGated: true,
      marks: needsMarker ? withAnnotations(write.marks, { [ROLLS_BACK_TO]: number }) : write.marks,
    };
  }

  /** Whether a copy that the revision has not reached has a consumer of a value that is new and unproven. */
  lacksProofAt(verdict: Verdict): boolean | Unknown {
    const { inputs } = this;
    const unproven = without(intersect(keysLackingAt(verdict, inputs), inputs.newKeys), this.proven);
    if (isEmpty(unproven) || isAccepted(inputs)) return false;
    const consumers = lastSeenIn(verdict.place.namespace, inputs);
    return consumers ? overlap(unproven, consumedAt(verdict.place, consumers)) : listing(verdict.place);
  }

  /**
   * The new values that were given to a workload which has not passed, and that no other has proven. The revision does not
   * complete without them.
   */
  outstandingProof(): (No | Unknown)[] {
    const { gate, inputs } = this;
    if (isAccepted(inputs)) return [];
    const down = gate.trials.filter(
      ({ role, proves }) => role === 'wasDown' && proves && inputs.stableRevision !== undefined,
    );
    const unrecovered = gate.unrecovered.filter(({ outcome }) => outcome !== 'tolerated');
    return [...down, ...unrecovered].flatMap((subject): (No | Unknown)[] => {
      const verdict = verdictOnCopyOf(subject, inputs);
      const given = without(without(inputs.newKeys, this.proven), keysLackingAt(verdict, inputs));
      const workload = workloadAt(subject.workload, inputs);
      if (!verdict || isEmpty(given) || workload === 'missing') return [];
      if (!workload) return [{ answer: 'unknown', reads: [{ workload: subject.workload }] }];
      const isDown = 'step' in subject;
      const keys = intersect(
        given,
        isDown ? keysJudged(workload, verdict.place, inputs) : keysUsed(workload, verdict.place.key),
      );
      const why = isDown
        ? 'it had no ready pod before, and has not passed'
        : 'it has not been healthy since it got the value';
      return isEmpty(keys) ? [] : [this.noEvidence(verdict.place, keys, workload, why)];
    });
  }

  private subjectAt(verdict: Verdict): Subject | Trial | undefined {
    const { gate, inputs } = this;
    // A workload that an earlier attempt left unrecovered may have been rolled back since.
    this.onTrial ??= new Map(
      [
        ...gate.unrecovered.filter(
          ({ revision, attempt }) => revision === inputs.revision && attempt === inputs.attempt,
        ),
        ...gate.trials.filter(
          ({ role, revision, step }) => role !== 'witness' && (revision === inputs.revision || step !== 'Passed'),
        ),
      ].map((each) => [verdictOnCopyOf(each, inputs), each]),
    );
    return this.onTrial.size === 0 ? undefined : this.onTrial.get(inputs.verdictAt(verdict.place.key));
  }

  private keysNewTo(write: Write): KeySet {
    const { newKeys } = this.inputs;
    return newKeys.allBut ? keysOf(write.payload.digests.keys()) : newKeys;
  }

  /** Decides by the namespace's consumers. A list from an earlier pass may refuse a write, but only one from this pass allows it. */
  private given(place: Place, decide: (consumers: readonly Consumer[]) => Answer): Answer {
    const { inputs } = this;
    if (!inputs.view.policy.workloadRestarts) {
      const message = 'its consumers cannot be seen until the chart value workloadRestarts is on';
      return { answer: 'no', reason: 'WorkloadRightsMissing', message, keys: NO_KEY };
    }
    const consumers = lastSeenIn(place.namespace, inputs);
    const answer = consumers && decide(consumers);
    return !answer || (answer.answer === 'yes' && !consumersIn(place.namespace, inputs)) ? listing(place) : answer;
  }

  /** A rollback gives no consumer an unproven value that it did not have. */
  private mayGoBack(write: Write): Answer {
    const { gate, inputs } = this;
    const { place, observed } = write;
    const unproven = without(keysChangedBy(write), inputs.hasStableContent ? this.proven : gate.provenStable);
    if (isEmpty(unproven) || (inputs.acceptedRevision ?? 0) === inputs.stableRevision) return YES;
    return this.given(place, (consumers) => {
      const hadStable = observed?.metadata.annotations?.[ROLLS_BACK_TO] === String(inputs.stableRevision);
      const leftAt = observed && hadStable ? changeTimeOfKeys(observed, EVERY_KEY) : Number.NEGATIVE_INFINITY;
      const had = consumedAt(
        place,
        consumers.filter(({ createdAt }) => createdAt <= leftAt),
      );
      const keys = without(intersect(unproven, consumedAt(place, consumers)), had);
      const consumer = consumers.find((each) => overlap(keysUsed(each, place.key), keys));
      return consumer ? this.noEvidence(place, keys, consumer, 'it is not known to have had the stable value') : YES;
    });
  }

  private mayChange(write: Write, changed: KeySet, request: Request): Answer {
    const { inputs, tooManyBroken } = this;
    const { place } = write;
    const isHeldBack =
      tooManyBroken &&
      !inputs.hasStableContent &&
      !tooManyBroken.has(place.namespace) &&
      !isInFirstWave(place.namespace, inputs) &&
      !this.awaitsWrite(write);
    if (!isHeldBack) return this.mayTry(write, changed, request);
    // Without waves, the canary is whichever namespace can prove what the broken ones wait for.
    const mayBeCanary = inputs.intent.strategy.waves.length === 0;
    const answer = mayBeCanary && request.isLastResort ? this.mayTry(write, changed, request) : undefined;
    if (answer?.answer === 'unknown' || (answer?.answer === 'yes' && answer.isTried && !isAccepted(inputs)))
      return answer;
    const remedy = 'mend or delete the workloads that status.rollout.unrecovered lists, or raise maxFailedNamespaces';
    const message = `it waits for ${listSome([...tooManyBroken])} to recover from a failed health gate; ${remedy}`;
    return { answer: 'no', reason: 'HealthGateFailed', message, keys: NO_KEY, isLastResort: mayBeCanary };
  }

  /** The rule: an unproven value reaches consumers only in the canary, and only where it can be judged. */
  private mayTry(write: Write, changed: KeySet, { isLastResort }: Request): Answer {
    const { inputs } = this;
    const { place } = write;
    const unproven = this.unproven.get(changed) ?? without(changed, this.proven);
    this.unproven.set(changed, unproven);
    if (isEmpty(unproven)) return YES;
    if (isAccepted(inputs)) return TRIED;
    return this.given(place, (consumers) => {
      const keys = intersect(unproven, consumedAt(place, consumers));
      const refuse = (some: KeySet, why?: string): No => {
        const users = consumers.filter((each) => overlap(keysUsed(each, place.key), some));
        const [consumer] = users as [Consumer];
        const reason =
          why ??
          whyUnjudged(consumer, place, inputs) ??
          (isWorkload(consumer) && consumer.restart === 'reloads'
            ? 'it takes that key only at its start'
            : 'no container of it can read that key');
        return { ...this.noEvidence(place, some, consumer, reason), keys };
      };
      const beyond = (judges: readonly Consumer[]): KeySet =>
        without(keys, union(judges.map((each) => keysJudged(each, place, inputs))));
      if (isEmpty(keys)) return YES;
      if (!isEmpty(beyond(consumers))) return refuse(beyond(consumers));
      if (inputs.intent.strategy.waves.length > 0)
        return isInFirstWave(place.namespace, inputs) ? TRIED : refuse(keys, 'it is outside the first wave');
      if (this.awaitsWrite(write)) return TRIED;

      const canary = this.canaryOf(keys);
      if (typeof canary === 'object') return canary;
      if (canary !== undefined) return refuse(keys, `the canary is ${canary}, where no workload has passed`);
      if (isLastResort) return TRIED;
      // Two canaries with different values would each wait for the other's proof.
      const unfinished = this.gate.unrecovered
        .filter((each) => !isBroken(each))
        .map(({ workload }) => namespaceOf(workload));
      if (unfinished.length > 0 && !unfinished.includes(place.namespace) && !this.tooManyBroken)
        return { ...refuse(keys, `the canary is ${unfinished[0]}`), isLastResort: true };
      const down = beyond(consumers.filter(isWorkload).filter((each) => this.canFail(each)));
      return isEmpty(down) ? TRIED : { ...refuse(down, 'it has no ready pod'), isLastResort: true };
    });
  }

  private canFail(workload: Workload): boolean {
    const isListed = this.gate.unrecovered.some(
      (each) => each.workload === workload.key && each.outcome !== 'tolerated',
    );
    return isListed || available(workload.pods, workload, this.inputs.now).length > 0;
  }

  /** Without waves: the namespace where a workload has already been given one of these values. The copies and workloads tell, so it survives a lost status. */
  private canaryOf(keys: KeySet): string | Unknown | undefined {
    const { gate, inputs } = this;
    const id = keys.listed.size > 64 ? keys : JSON.stringify([...keys.listed]);
    if (this.canaries.has(id)) return this.canaries.get(id);
    const getsRepaired = (verdict: Verdict): boolean =>
      isWrite(verdict) && (hasContent(verdict, inputs) || (!verdict.observed && this.hasReached(verdict)));
    const holders = holdersOf(keys, inputs, getsRepaired).filter(({ verdict }) => !verdict.place.pulled);
    const unfinished = [
      ...gate.trials.filter(({ role, step }) => role !== 'witness' && step !== 'Passed'),
      ...gate.unrecovered,
    ];
    const wasGiven = (workload: Workload, verdict: Verdict, held: KeySet): boolean => {
      if (unfinished.some((each) => each.workload === workload.key)) return true;
      const wasRestarted = isMarkOf(workload.mark, inputs.intent.owner);
      // A CR that has been made again does not know which workloads its namesake tried.
      const mayHaveBeenTried = inputs.stableRevision === undefined || !whyUnjudged(workload, verdict.place, inputs);
      if (overlap(held, inputs.newKeys)) return wasRestarted || mayHaveBeenTried;
      // Every copy may have a value of the stable revision. Two canaries could then each wait for the other.
      const isUnwell =
        workload.pods.some(({ mark, restarts }) => mark === workload.mark && restarts > 0) || !this.canFail(workload);
      return wasRestarted && (inputs.hasStableContent || isUnwell);
    };
    const canary = holders.find(({ verdict, held }) =>
      lastSeenIn(verdict.place.namespace, inputs)
        ?.filter(isWorkload)
        .some((each) => overlap(keysUsed(each, verdict.place.key), held) && wasGiven(each, verdict, held)),
    );
    const reads = holders.flatMap(
      ({
        verdict: {
          place: { namespace },
        },
      }) => (lastSeenIn(namespace, inputs) ? [] : { namespace }),
    );
    const found =
      canary?.verdict.place.namespace ?? (reads.length > 0 ? ({ answer: 'unknown', reads } as const) : undefined);
    this.canaries.set(id, found);
    return found;
  }

  /** Without consent to restart, no workload is named. */
  private nameOf({ key }: Consumer, namespace: string): string {
    return mayRestartIn(namespace, this.inputs) ? key : `a consumer in ${namespace}`;
  }

  private noEvidence({ namespace }: Place, keys: KeySet, consumer: Consumer, why: string): No {
    const [key] = keys.listed;
    const what = keys.allBut || key === undefined ? 'the content' : `the value of ${quote(key)}`;
    const message = `no workload has proven ${what}, which ${this.nameOf(consumer, namespace)} consumes: ${why}`;
    return { answer: 'no', reason: 'NoEvidence', message, keys };
  }

  private mayDelete({ action, cause, place }: Removal): Answer {
    const { inputs } = this;
    const { waves, gate } = inputs.intent.strategy;
    if (!inputs.guardsDeletions || action === 'release' || cause !== 'TargetDropped') return YES;
    const keep = (reason: No['reason'], why: string): No => ({
      answer: 'no',
      reason,
      message: `the spec has dropped it, and it stays because ${why}; mend the spec, or run "propagator rollout accept --deletions"`,
      keys: NO_KEY,
    });
    const wave = waves[waveOf(place.namespace, inputs)];
    if (wave?.requireApproval) return keep('AwaitingApproval', `its wave, ${wave.name}, requires approval`);
    if (!gate) return YES;
    return this.given(place, (consumers) => {
      const user = consumers.find(({ uses }) => uses.has(place.key));
      return user ? keep('CopyInUse', `${this.nameOf(user, place.namespace)} uses it`) : YES;
    });
  }
}
