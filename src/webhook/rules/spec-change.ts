import { isDeepStrictEqual } from 'node:util';
import { keyOf } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { describeCostlyPatterns, describeProblems, interpret, laterProblems } from '../../shared/api/interpret.ts';
import { TooCostly } from '../../shared/api/job.ts';
import type { Kind } from '../../shared/api/kind.ts';
import { kindNamed } from '../../shared/api/kinds/index.ts';
import { isRecord, type Problem } from '../../shared/api/schema.ts';
import type { Tenant } from '../../shared/fair-share.ts';
import type { Processor } from '../../shared/processor.ts';
import type { Policy } from '../../shared/settings.ts';
import { ALLOW, type Decision, type Request, type Rule } from '../review.ts';
import { changesSteering } from './steering.ts';

/** The API server gives the mutator 10 s. A job that has not had its turn by then would be run for nobody. */
const JOB_PATIENCE_MS = 9000;

/** A request that changes a CR's spec or steers its rollout. The spec has passed validation. */
export interface SpecChange {
  request: Request;
  kind: Kind;
  /** False if only annotations change. */
  changesSpec: boolean;
  /** With its defaults. */
  spec: unknown;
  /** The stored spec, with its defaults if it is valid. Unset on creation. */
  previousSpec: unknown;
  corrections: Problem[];
  intent: Intent;
  /** Unset on creation, and when the stored spec is invalid. */
  previous: Intent | undefined;
  tenant: Tenant;
  /** For work that may need a job. */
  compute: <Result>(work: () => Result) => Promise<Result>;
}

/** The fields of the spec that mean something else afterwards. A manifest that only leaves out defaults changes none. */
export function editedFields({ spec, previousSpec }: Pick<SpecChange, 'spec' | 'previousSpec'>): string[] {
  const [before = {}, after = {}] = [previousSpec, spec].map((each) => (isRecord(each) ? each : {}));
  return Object.keys({ ...before, ...after }).filter((field) => !isDeepStrictEqual(before[field], after[field]));
}

function invalid(message: string): Decision {
  return { allowed: false, reason: 'Invalid', message };
}

/**
 * Makes a rule whose `decide` is asked only about changes of the spec and of the steering annotations. Any other update goes
 * to `otherwise`, so that no stricter rule can trap an existing CR.
 */
export function onSpecChange(
  { policy, processor }: { policy: Policy; processor: Processor },
  decide: (change: SpecChange) => Promise<Decision>,
  otherwise: (request: Request) => Decision,
): Rule {
  return async (request) => {
    const { object, oldObject } = request;
    const kind = kindNamed(request.kind.kind);
    if (!kind) return invalid(`${request.kind.kind} is not a kind of Propagator's`);
    if (!object) return ALLOW;
    const changesSpec = !oldObject || !isDeepStrictEqual(object.spec, oldObject.spec);
    if (!changesSpec && !changesSteering(request)) return otherwise(request);

    const owner = { kind: kind.kind, namespace: request.namespace ?? '', name: object.metadata.name ?? '', uid: '' };
    const tenant = { namespace: owner.namespace, key: keyOf(owner) };
    const now = await processor.run(tenant, () => interpret(kind, object.spec, owner, policy));
    if (!now.valid) return invalid(describeProblems(now.problems));
    const before = oldObject && (await processor.run(tenant, () => interpret(kind, oldObject.spec, owner, policy)));
    const compute: SpecChange['compute'] = (work) => processor.run(tenant, work, AbortSignal.timeout(JOB_PATIENCE_MS));
    try {
      const problems = changesSpec ? await compute(() => laterProblems(now.intent)) : [];
      if (problems.length > 0) return invalid(describeProblems(problems));
      const [previous, previousSpec] = before?.valid ? [before.intent, before.spec] : [undefined, oldObject?.spec];
      return await decide({ ...now, request, kind, changesSpec, previous, previousSpec, tenant, compute });
    } catch (error) {
      if (error instanceof TooCostly) return invalid(`spec: ${describeCostlyPatterns(error)} (TooCostly)`);
      throw error;
    }
  };
}
