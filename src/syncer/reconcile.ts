import { decide, expiryToRead, readState, touchesTargets } from '../core/index.ts';
import type { Intent } from '../shared/api/intent.ts';
import type { Applier } from './apply/applier.ts';
import type { CopyQuota } from './cache/copy-quota.ts';
import { type Focus, leavesRolloutAlone } from './focus.ts';
import type { Expiries } from './observe/expiries.ts';
import type { Observer } from './observe/observer.ts';
import type { Samples } from './observe/samples.ts';
import type { Pass } from './pass.ts';
import type { Reporter } from './report/reporter.ts';
import type { Requests } from './requests.ts';
import type { Resource } from './resource.ts';

/** No event tells a CR that the memory quotas have room for its other targets. */
const ROOM_RETRY_MS = 60_000;

export interface Parts {
  observer: Observer;
  applier: Applier;
  reporter: Reporter;
  requests: Pick<Requests, 'compute' | 'tenant'>;
  samples: Samples;
  expiries: Expiries;
  copyQuota: CopyQuota | undefined;
  focus: Focus;
}

/**
 * One pass over a live CR with a valid spec. Returns when the next pass is due. After any action the next pass is due
 * at once, to observe the result.
 */
export async function reconcile(
  { observer, applier, reporter, requests, samples, expiries, copyQuota, focus }: Parts,
  pass: Pass,
  resource: Resource,
  intent: Intent,
  now: number,
): Promise<number> {
  const state = readState(reporter.stateOf(resource), now);
  const only = focus.take();
  const observed = await observer.observe(pass, resource, intent, state, now, only);
  const decision = await requests.compute(() => {
    const decided = decide(intent, observed, state, now);
    copyQuota?.note(requests.tenant, decided.report.plan);
    return decided;
  });
  if (only && !leavesRolloutAlone(decision, state)) return now;
  if (!only) observer.noteDecision(intent, decision);
  samples.askFor(decision.metrics);
  const { mayHaveLeftovers, stubsIgnoredIn, view } = observed;
  decision.report = { ...decision.report, mayHaveLeftovers, stubsIgnoredIn, overQuota: view.overQuota };
  const question = expiryToRead(decision.report, resource.status.certificates);
  decision.report.expiry = question && expiries.answerTo(question);
  const results = await applier.apply(pass, resource, intent, {
    ...decision,
    storeFirst: decision.storeFirst && !only,
  });
  await reporter.report(resource, decision, results, now);
  // Starting the child process takes processor time, so certificates are parsed only once the copies are written.
  if (question && !decision.report.expiry && !touchesTargets(decision.actions))
    expiries.askFor(requests.tenant, question);
  // Allow a pass on part of the targets only now that the status is stored. Such a pass must never store the status,
  // which would count only its own targets.
  if (!only) focus.noteDecision(decision, now);
  if (observed.needsRereading()) return now;
  return view.overQuota ? Math.min(decision.wakeAt, now + ROOM_RETRY_MS) : decision.wakeAt;
}
