import type { Explanation, Plan, Verdict } from '../../core/plan/verdict.ts';
import type { Health } from '../../core/workloads/health.ts';
import type { Intent } from '../../shared/api/intent.ts';
import type { Namespaces, Target } from '../../shared/api/targets.ts';

/** The last attempt on a copy or a workload failed. */
export interface Failure extends Explanation {
  attempts: number;
  retryAt: number;
  /** The revision under which a write was tried. Unset for a failed read. */
  revision: number | undefined;
}

/** All that a step of a rollout depends on, besides the rollout's own state. */
export interface Facts {
  intent: Intent;
  namespaces: Namespaces;
  /** Against the revision that is being rolled out. */
  plan: Plan;
  /** Judges a target against the stable revision, if that is stored and may be served. */
  againstStable: ((target: Target) => Verdict) | undefined;
  /** Whether there is content to serve. */
  supplied: boolean;
  /** Something that the rollout needs is missing, such as rights on workloads. No content goes out in batches. */
  hindered: boolean;
  failures: ReadonlyMap<string, Failure>;
  /** Of the restarted workloads, by key. */
  health: ReadonlyMap<string, Health>;
  now: number;
}
