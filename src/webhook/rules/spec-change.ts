import { isDeepStrictEqual } from 'node:util';
import type { Intent } from '../../shared/api/intent.ts';
import { describeProblems, interpret } from '../../shared/api/interpret.ts';
import type { Kind } from '../../shared/api/kind.ts';
import { kindNamed } from '../../shared/api/kinds/index.ts';
import type { Problem } from '../../shared/api/schema.ts';
import type { Policy } from '../../shared/settings.ts';
import { ALLOW, type Decision, type Request, type Rule } from '../review.ts';
import { changesSteering } from './steering.ts';

/** A request that changes a CR's spec or steers its rollout. The spec has passed validation. */
export interface SpecChange {
  request: Request;
  kind: Kind;
  /** False if only annotations change. */
  changesSpec: boolean;
  /** With its defaults. */
  spec: unknown;
  corrections: Problem[];
  intent: Intent;
  /** Unset on creation, and when the stored spec is invalid. */
  previous: Intent | undefined;
}

/**
 * Makes a rule that is asked only about changes of the spec and of the steering annotations. A deletion or any other update
 * always passes, so that no stricter rule can trap an existing CR.
 */
export function onSpecChange(policy: Policy, decide: (change: SpecChange) => Decision | Promise<Decision>): Rule {
  return (request) => {
    const { object, oldObject } = request;
    const kind = kindNamed(request.kind.kind);
    if (!kind)
      return { allowed: false, reason: 'Invalid', message: `${request.kind.kind} is not a kind of Propagator's` };
    const changesSpec = !oldObject || !isDeepStrictEqual(object?.spec, oldObject.spec);
    if (!object || !(changesSpec || changesSteering(request))) return ALLOW;

    const owner = { kind: kind.kind, namespace: request.namespace ?? '', name: object.metadata.name ?? '', uid: '' };
    const now = interpret(kind, object.spec, owner, policy);
    if (!now.valid) return { allowed: false, reason: 'Invalid', message: describeProblems(now.problems) };
    const before = oldObject && interpret(kind, oldObject.spec, owner, policy);
    return decide({ ...now, request, kind, changesSpec, previous: before?.valid ? before.intent : undefined });
  };
}
