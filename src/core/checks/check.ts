import { timestamp } from '../../shared/time.ts';
import type { Explanation } from '../plan/verdict.ts';
import type { Inputs } from '../rollout/inputs.ts';
import type { Rollout } from '../rollout/state.ts';

/** Why a rollout stands still. The message goes on from "revision 2". */
export interface Wait extends Explanation {
  /** When time alone ends it. */
  until?: number | undefined;
  /** Set for a wait that the spec asks for. The phase is then Paused. */
  pauses?: boolean;
  /** The wave whose approval ends it. */
  awaitedWave?: string;
}

export interface GateFailure {
  result: 'fail';
  workload: string;
  cause: string;
  /** Set if it is a metric that failed. */
  metric?: string;
}

export type CheckResult = { result: 'pass' } | ({ result: 'pending' } & Wait) | GateFailure;

/** Something that may hold a rollout back. `Next` is what it is told of the step that would follow. */
export type Check<Next = void> = (rollout: Rollout, inputs: Inputs, next: Next) => CheckResult;

export const PASS: CheckResult = { result: 'pass' };

export function pending(reason: string, message: string, until?: number): CheckResult {
  return { result: 'pending', reason, message, until };
}

export function paused(reason: string, message: string, until?: number): Extract<CheckResult, Wait> {
  const end = until === undefined ? '' : ` until ${timestamp(Math.ceil(until / 1000) * 1000)}`;
  return { result: 'pending', reason, message: `${message}${end}`, until, pauses: true };
}

/** A rollout moves only when all pass. A failure outweighs any wait, and the first wait is the one to report. */
export function allOf(results: readonly CheckResult[]): CheckResult {
  return results.find(({ result }) => result === 'fail') ?? results.find(({ result }) => result === 'pending') ?? PASS;
}
