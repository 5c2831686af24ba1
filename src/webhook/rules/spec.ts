import type { Intent } from '../../shared/api/intent.ts';
import { describeProblems } from '../../shared/api/interpret.ts';
import { TooCostly } from '../../shared/api/job.ts';
import { GENERATED } from '../../shared/api/markers.ts';
import type { Problem } from '../../shared/api/schema.ts';
import { sourceLabel } from '../../shared/api/sources.ts';
import type { Namespaces } from '../../shared/api/targets.ts';
import { syncerUser } from '../../shared/installation.ts';
import type { Authorizer } from '../../shared/kube/access-reviews.ts';
import type { Processor } from '../../shared/processor.ts';
import type { Policy } from '../../shared/settings.ts';
import { ALLOW, type Decision, forbid, type Rule } from '../review.ts';
import type { Guards } from '../settings.ts';
import { checkApprover } from './approver.ts';
import { authorProblems } from './author.ts';
import {
  maxTargetsProblems,
  sourceImmutabilityProblems,
  strictSelectorProblems,
  unknownMetricProblems,
} from './guards.ts';
import { neededRights } from './needed-rights.ts';
import { type ListSpecs, quotaProblems } from './quota.ts';
import { type CurrentReach, findReach } from './reach.ts';
import { changedRecords, type Recorder, unrecordedAuthorWarnings } from './records.ts';
import { type CountResources, resourceCountProblems } from './resource-count.ts';
import { onSpecChange, type SpecChange } from './spec-change.ts';
import { steeringProblems } from './steering.ts';
import { warningsAbout } from './warnings.ts';

interface SpecRuleContext {
  policy: Policy;
  guards: Guards;
  namespaces: Namespaces;
  authorize: Authorizer;
  listSpecs: ListSpecs;
  countResources: CountResources;
  processor: Processor;
  /** Unset on the command line, where no mutator has written the records. */
  recorder?: Recorder;
}

/** A stored spec whose patterns are too costly reaches nothing, and must not keep anyone from mending it. */
function unlessTooCostly<Result>(instead: () => Result): (error: unknown) => Result {
  return (error) => {
    if (error instanceof TooCostly) return instead();
    throw error;
  };
}

/** The validating webhook for the three kinds: the guards and the author check, on the spec as it will be stored. */
export function specRule(context: SpecRuleContext): Rule {
  const { policy, guards, namespaces, authorize, listSpecs, countResources, recorder } = context;
  const refuse = (problems: readonly Problem[]): Decision | undefined =>
    problems.length > 0 ? forbid(describeProblems(problems)) : undefined;

  const validate = async (change: SpecChange): Promise<Decision> => {
    const { request, intent, previous, compute } = change;
    // A generated CR needs no author check: the syncer makes it ask for consent, unless the source's namespace is
    // trusted.
    const isGenerating = intent.isGenerated && request.userInfo.username === syncerUser(policy.productNamespace);
    if (previous?.isGenerated && change.changesSpec && !isGenerating)
      return forbid(
        `spec: is generated from the annotations of ${sourceLabel(previous).replace('/', ' ')}; edit those instead`,
      );
    // A CR with a generated name and the label GENERATED is taken to come from a backup.
    if (intent.isGenerated && !previous?.isGenerated && request.object?.metadata.labels?.[GENERATED] === undefined)
      return forbid(
        "metadata.name: is kept for the SharedResource that is generated from the source's annotations; choose another",
      );
    const approver = await checkApprover(change, authorize, guards.requireApproverRole && !isGenerating);
    const needsRights = policy.authorizeAuthors && !isGenerating && !approver.isEnough;
    const rights = needsRights ? neededRights(intent, previous, namespaces) : [];
    const unauthorized = await authorProblems(authorize, request.userInfo, rights);
    const ofSteering = [...approver.problems, ...steeringProblems(request, intent)];
    const ofRecords = async (): Promise<Decision | undefined> => refuse((await recorder?.problems(change)) ?? []);
    if (!change.changesSpec) return refuse([...unauthorized, ...ofSteering]) ?? (await ofRecords()) ?? ALLOW;
    const problems = [
      ...ofSteering,
      ...unknownMetricProblems(intent, policy),
      ...(await compute(() => strictSelectorProblems(intent, guards))),
      ...sourceImmutabilityProblems(change, guards),
      ...unauthorized,
    ];
    // What follows tells about the cluster's namespaces, so it is for authors who may reach those namespaces.
    if (unauthorized.length > 0) return forbid(describeProblems(problems));

    const reachOf = (each: Intent, before?: Intent): Promise<CurrentReach> => findReach(each, before, context, change);
    const countCopies = (each: Intent): Promise<number> =>
      reachOf(each).then(
        ({ copies }) => copies,
        unlessTooCostly(() => 0),
      );
    const reach = await reachOf(intent, previous).catch(unlessTooCostly(() => reachOf(intent)));
    const { maxCopiesPerNamespace: most } = policy;
    problems.push(
      ...maxTargetsProblems(intent, reach.namespaces, guards),
      ...(await resourceCountProblems(change, guards.maxResources, countResources)),
      ...(most ? await quotaProblems(change, most, listSpecs, countCopies) : []),
    );
    const refusal = refuse(problems) ?? (await ofRecords());
    if (refusal) return refusal;
    const warnings = await compute(() => warningsAbout(change, reach, policy));
    return { allowed: true, warnings: [...(recorder ? unrecordedAuthorWarnings(change) : []), ...warnings] };
  };
  return onSpecChange(context, validate, (request) => (recorder && refuse(changedRecords(request))) ?? ALLOW);
}
