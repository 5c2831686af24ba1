import type { Intent } from '../../shared/api/intent.ts';
import type { Wait } from '../checks/check.ts';
import type { Failures } from '../failures.ts';
import type { SourceContent } from '../plan/source.ts';
import type { Explanation, Plan } from '../plan/verdict.ts';
import type { Rollout } from '../rollout/state.ts';

/** All that a CR's status is made from. */
export interface Report {
  /** Unset if the spec is invalid. */
  intent: Intent | undefined;
  content: SourceContent;
  plan: Plan;
  rollout: Rollout | undefined;
  /** Only those of what still needs doing. */
  failures: Failures;
  wait?: Wait | undefined;
  /** Something that the rollout needs and lacks. */
  blocker?: Explanation | undefined;
  /** Trouble that holds nothing up. */
  warning?: Explanation | undefined;
  stuckPod?: Explanation | undefined;
}
