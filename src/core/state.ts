import type { HandedBack } from '../shared/api/status.ts';
import type { Gate } from './gate/state.ts';
import type { Revisions } from './revisions/state.ts';
import type { Rollout } from './rollout/state.ts';

/** All that is remembered about a CR from one decision to the next. `status.rollout` holds it. */
export interface State {
  revisions: Revisions;
  gate: Gate;
  rollout: Rollout;
  handedBack?: readonly HandedBack[] | undefined;
}
