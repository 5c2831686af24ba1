// From verdicts to the entries of `status.outOfSync`.

import {
  type Explanation,
  isUnread,
  isWrite,
  type Leftover,
  type Place,
  type Plan,
  type Verdict,
} from '../../core/plan/verdict.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { compareText } from '../../shared/api/names.ts';
import type { Rollout } from '../../shared/api/status.ts';
import type { Failure } from '../rollout/facts.ts';
import { hasFailed } from '../rollout/standing.ts';

/** In the order in which they are listed. Only an `excused` target leaves its CR Ready. */
const SEVERITIES = ['failed', 'excused', 'pending'] as const;

export interface Finding extends Explanation {
  place: Place;
  severity: (typeof SEVERITIES)[number];
}

export interface Circumstances {
  intent: Intent | undefined;
  rollout: Rollout | undefined;
  /** Something that the rollout needs and lacks. */
  hindrance?: Explanation | undefined;
  failures: ReadonlyMap<string, Failure>;
}

type Reading = Omit<Finding, 'place'>;

/** Why a copy that needs writing has not been written. */
function whyPending({ intent, rollout, hindrance }: Circumstances): Reading {
  if (rollout && hasFailed(rollout)) {
    return rollout.progress.rollback
      ? { severity: 'pending', reason: 'RolledBack', message: `it is kept on revision ${rollout.stableRevision}` }
      : {
          severity: 'pending',
          reason: 'Halted',
          message: `revision ${rollout.revision} was halted before it came here`,
        };
  }
  if (intent?.suspended) return { severity: 'pending', reason: 'Suspended', message: 'spec.suspend is set' };
  if (hindrance) return { severity: 'pending', ...hindrance };
  return { severity: 'pending', reason: 'PendingRollout', message: 'it waits for its batch' };
}

export function findingsOf(
  { targets, leftovers }: Plan,
  circumstances: Circumstances,
): { targets: Finding[]; leftovers: Finding[] } {
  const pending = whyPending(circumstances);
  const failureAt = ({ key }: Place): Reading | undefined => {
    const failure = circumstances.failures.get(key);
    return failure && { severity: 'failed', reason: failure.reason, message: failure.message };
  };
  const ofTarget = (verdict: Verdict): Reading | undefined => {
    if (verdict.action === 'none') return failureAt(verdict.place);
    if (isWrite(verdict) || isUnread(verdict)) return failureAt(verdict.place) ?? pending;
    const isExcused = verdict.action === 'hold' || (verdict.action === 'skip' && !verdict.place.named);
    return { severity: isExcused ? 'excused' : 'failed', reason: verdict.reason, message: verdict.message };
  };
  const ofLeftover = (leftover: Leftover): Reading | undefined =>
    leftover.action === 'linger'
      ? { severity: 'failed', reason: leftover.reason, message: leftover.message }
      : failureAt(leftover.place);

  const collect = <Item extends { place: Place }>(
    items: Item[],
    read: (item: Item) => Reading | undefined,
  ): Finding[] => {
    const findings: Finding[] = [];
    for (const item of items) {
      const reading = read(item);
      if (reading) findings.push({ place: item.place, ...reading });
    }
    return findings;
  };
  const ofTargets = collect(targets, ofTarget);
  const ofLeftovers = collect(leftovers, ofLeftover);
  // A copy that should leave a target is listed once, for the trouble with removing it.
  const stuck = new Map(ofLeftovers.map((finding) => [finding.place.key, finding]));
  const merged = ofTargets.map((finding) => {
    const instead = stuck.get(finding.place.key);
    stuck.delete(finding.place.key);
    return instead ?? finding;
  });
  return { targets: merged, leftovers: [...stuck.values()] };
}

export function inListingOrder(findings: readonly Finding[]): Finding[] {
  return findings.toSorted(
    (a, b) =>
      SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) ||
      compareText(a.place.namespace, b.place.namespace) ||
      compareText(a.place.key, b.place.key),
  );
}
