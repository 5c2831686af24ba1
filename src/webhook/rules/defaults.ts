import { isDeepStrictEqual } from 'node:util';
import { describeProblem } from '../../shared/api/schema.ts';
import type { Policy } from '../../shared/settings.ts';
import { forbid, type Rule } from '../review.ts';
import { approverPatch } from './approval.ts';
import { onSpecChange } from './spec-change.ts';

/** The mutator. It validates too, or the API server's schema check would answer first, and less helpfully. */
export function defaultsRule(policy: Policy): Rule {
  return onSpecChange(policy, ({ request, changesSpec, spec, corrections }) => {
    const ofApprover = approverPatch(request);
    if (!Array.isArray(ofApprover)) return forbid(describeProblem(ofApprover));
    const lacksDefaults = changesSpec && !isDeepStrictEqual(spec, request.object?.spec);
    const patch = [...(lacksDefaults ? [{ op: 'replace', path: '/spec', value: spec }] : []), ...ofApprover];
    return {
      allowed: true,
      warnings: changesSpec ? corrections.map(describeProblem) : [],
      ...(patch.length > 0 && { patch }),
    };
  });
}
