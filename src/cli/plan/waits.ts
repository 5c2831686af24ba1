// A wait, as a plan shows it.
import type { Wait } from '../../core/index.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { timestamp } from '../../shared/time.ts';

export interface PlannedWait {
  /** The batch that it holds up. Unset if none follows. */
  beforeBatch: number | undefined;
  reason: string;
  message: string;
  /** How long it lasts, unless it waits for a window or an approval. */
  seconds?: number;
  /** When the window opens. */
  until?: string;
  /** The wave to approve. */
  wave?: string | undefined;
  /** The names of those that are judged meanwhile. */
  metrics?: string[];
}

export function plannedWait(wait: Wait, { strategy }: Intent, beforeBatch: number, now: number): PlannedWait {
  const { reason, message, until, awaitedWave } = wait;
  if (until === undefined) return { beforeBatch, reason, message, wave: awaitedWave };
  if (reason === 'OutsideWindow') return { beforeBatch, reason, message, until: timestamp(until) };

  // When the others end depends on when the input is applied, so only their length is worth showing.
  const seconds = Math.ceil((until - now) / 1000);
  const lasting = `${message.replace(/ until \S+$/, '')} for ${seconds} s`;
  const metrics = reason === 'Baking' ? [...new Set(strategy.gate?.metrics?.map(({ name }) => name))] : [];
  if (metrics.length === 0) return { beforeBatch, reason, message: lasting, seconds };
  const judged = `with the ${metrics.length === 1 ? 'metric' : 'metrics'} ${metrics.join(', ')}`;
  return { beforeBatch, reason, message: `${lasting}, ${judged}`, seconds, metrics };
}
