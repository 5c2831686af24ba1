import type { Intent } from '../../shared/api/intent.ts';
import type { TooCostly } from '../../shared/api/job.ts';
import type { Expiry } from '../compose/expiry.ts';
import type { Failures } from '../failures.ts';
import type { SourceContent } from '../plan/source.ts';
import type { Explanation, Place, Plan } from '../plan/verdict.ts';
import type { AuthorRights } from '../plan/view.ts';
import type { State } from '../state.ts';
import type { Wait } from '../wait.ts';

/** All that a CR's status is made from. */
export interface Report {
  /** Unset if the spec is invalid. */
  intent: Intent | undefined;
  content: SourceContent;
  plan: Plan;
  state: State | undefined;
  /** Unset if the pass did not come as far as checking. */
  author?: AuthorRights | undefined;
  /** Only the failures of requests that still need making. */
  failures: Failures;
  wait?: Wait | undefined;
  /** Something that the rollout needs and lacks. */
  blocker?: Explanation | undefined;
  /** By key, why the gate keeps a copy as it is, where that holds up nothing else. */
  refused?: ReadonlyMap<string, Explanation>;
  /** The copies that a rollback cannot bring back. */
  notRolledBack?: readonly { namespace: string; why: string }[];
  /** Whether the sources have newer content, which waits for the current revision to end. */
  newerContentWaits?: boolean | undefined;
  /** Whether a copy at a dropped target may be missing from the plan, since not all copies are listed yet. */
  mayHaveLeftovers?: boolean;
  /** The targets that the plan leaves out, since the syncer has no memory for them. */
  overQuota?: ReadonlyMap<string, Place> | undefined;
  /** The namespaces whose stubs may be missing from the plan, since they have more objects than the syncer keeps. */
  stubsIgnoredIn?: readonly string[];
  /** After a revocation: the copies that may still have the old value. */
  lackingReplacement?: readonly Place[];
  /** Set until no copy has a revision that an upstream has revoked. */
  revokedUpstream?: Explanation | undefined;
  /** Trouble that holds nothing up. */
  warning?: Explanation | undefined;
  stuckPod?: Explanation | undefined;
  /** The answer to `expiryToRead`, once there is one. */
  expiry?: Expiry | TooCostly | undefined;
}
