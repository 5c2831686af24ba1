import { keyOf } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { describeProblems } from '../../shared/api/interpret.ts';
import { GENERATED } from '../../shared/api/markers.ts';
import { sourceLabel } from '../../shared/api/sources.ts';
import type { Namespaces } from '../../shared/api/targets.ts';
import { syncerUser } from '../../shared/installation.ts';
import { Processor } from '../../shared/processor.ts';
import type { Policy } from '../../shared/settings.ts';
import type { Authorizer } from '../access.ts';
import { ALLOW, forbid, type Rule } from '../review.ts';
import type { Guards } from '../settings.ts';
import { authorProblems } from './author.ts';
import {
  maxTargetsProblems,
  sourceImmutabilityProblems,
  strictSelectorProblems,
  unknownMetricProblems,
} from './guards.ts';
import { neededRights } from './needed-rights.ts';
import { type ListSpecs, quotaProblems } from './quota.ts';
import { findReach, type Reach } from './reach.ts';
import { onSpecChange } from './spec-change.ts';
import { steeringProblems } from './steering.ts';
import { warningsAbout } from './warnings.ts';

export interface SpecRuleContext {
  policy: Policy;
  guards: Guards;
  namespaces: Namespaces;
  authorize: Authorizer;
  listSpecs: ListSpecs;
}

/** The validating webhook for the three kinds: the guards and the author check, on the spec as it will be stored. */
export function specRule({ policy, guards, namespaces, authorize, listSpecs }: SpecRuleContext): Rule {
  const processor = new Processor();
  const reachOf = (intent: Intent, previous?: Intent): Promise<Reach> =>
    processor.finish(
      { namespace: intent.owner.namespace, key: keyOf(intent.owner) },
      findReach(intent, previous, namespaces, policy),
    );
  const countCopies = async (intent: Intent): Promise<number> => (await reachOf(intent)).copies;

  return onSpecChange(policy, async (change) => {
    const { request, intent, previous } = change;
    // The syncer has done what stands in for the author check: it asks for consent unless the source's namespace is trusted.
    const isGenerating = intent.isGenerated && request.userInfo.username === syncerUser(policy.productNamespace);
    if (previous?.isGenerated && change.changesSpec && !isGenerating)
      return forbid(
        `spec: is generated from the annotations of ${sourceLabel(previous).replace('/', ' ')}; edit those instead`,
      );
    // One with the label is taken to come from a backup.
    if (intent.isGenerated && !previous?.isGenerated && request.object?.metadata.labels?.[GENERATED] === undefined)
      return forbid(
        "metadata.name: is kept for the SharedResource that is generated from the source's annotations; choose another",
      );
    const rights = guards.authorizeAuthors && !isGenerating ? neededRights(intent, previous, namespaces) : [];
    const unauthorized = await authorProblems(authorize, request.userInfo, rights);
    const ofSteering = steeringProblems(request, intent);
    if (!change.changesSpec) {
      const refusals = [...unauthorized, ...ofSteering];
      return refusals.length > 0 ? forbid(describeProblems(refusals)) : ALLOW;
    }
    const problems = [
      ...ofSteering,
      ...unknownMetricProblems(intent, policy),
      ...strictSelectorProblems(intent, guards),
      ...sourceImmutabilityProblems(change, guards),
      ...unauthorized,
    ];
    // What follows tells about the cluster's namespaces, so it is for authors who may reach them.
    if (unauthorized.length > 0) return forbid(describeProblems(problems));

    const reach = await reachOf(intent, previous);
    const { maxCopiesPerNamespace: most } = policy;
    problems.push(
      ...maxTargetsProblems(intent, reach.namespaces, guards),
      ...(most ? await quotaProblems(change, most, listSpecs, countCopies) : []),
    );
    if (problems.length > 0) return forbid(describeProblems(problems));
    return { allowed: true, warnings: warningsAbout(change, reach, policy) };
  });
}
