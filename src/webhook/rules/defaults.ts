import { isDeepStrictEqual } from 'node:util';
import { describeProblems } from '../../shared/api/interpret.ts';
import type { Kind } from '../../shared/api/kind.ts';
import { describeProblem } from '../../shared/api/schema.ts';
import type { Policy } from '../../shared/settings.ts';
import { forbid, type Request, type Rule } from '../review.ts';
import { onSpecChange } from './spec-change.ts';
import { annotationPatch, forgedRecords } from './steering.ts';

/**
 * The syncer adds a missing finalizer too. But a deletion that the API server has begun takes no notice of that, and the
 * copies that were made meanwhile would be released whatever the policy says.
 */
function finalizerPatch({ object, oldObject }: Request, { finalizer }: Kind): object[] {
  const { finalizers = [] } = object?.metadata ?? {};
  if (oldObject || finalizer === undefined || finalizers.includes(finalizer)) return [];
  return [{ op: 'add', path: '/metadata/finalizers', value: [...finalizers, finalizer] }];
}

/** The mutator. It validates too, or the API server's schema check would answer first, and less helpfully. */
export function defaultsRule(policy: Policy): Rule {
  return onSpecChange(policy, ({ request, kind, changesSpec, spec, corrections }) => {
    const forged = forgedRecords(request);
    if (forged.length > 0) return forbid(describeProblems(forged));
    const lacksDefaults = changesSpec && !isDeepStrictEqual(spec, request.object?.spec);
    const patch = [
      ...(lacksDefaults ? [{ op: 'replace', path: '/spec', value: spec }] : []),
      ...finalizerPatch(request, kind),
      ...annotationPatch(
        lacksDefaults && request.object ? { ...request, object: { ...request.object, spec } } : request,
      ),
    ];
    return {
      allowed: true,
      warnings: changesSpec ? corrections.map(describeProblem) : [],
      ...(patch.length > 0 && { patch }),
    };
  });
}
