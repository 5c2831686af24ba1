// Pause, resume and unpin. Each sets one field of the spec, and the syncer does the rest.
import type { CustomResource, Kind } from '../../shared/api/kind.ts';
import { findResource } from '../cluster/resource.ts';
import { spell } from '../cluster/subject.ts';
import { EXIT, type Exit } from '../exit.ts';
import type { ClusterOptions } from '../options.ts';
import type { Shell } from '../shell.ts';
import { controlsOf } from '../status/summary.ts';
import { describeWait, progressOf } from './progress.ts';

interface Edit {
  /** A merge patch. Unset when the spec is already as wanted. */
  spec?: object;
  /** Follows the CR's name. */
  outcome: string;
}

async function steer(
  { env, terminal }: Shell,
  words: readonly string[],
  options: ClusterOptions,
  decide: (object: CustomResource, kind: Kind) => Edit,
): Promise<Exit> {
  const { cluster, kind, name } = await findResource({ env, terminal }, words, options);
  const object = await cluster.requireResource(kind, name);
  const { spec, outcome } = decide(object, kind);
  if (spec) await cluster.client.patch(kind, object.metadata, 'merge', { spec });
  terminal.line(`${spell(kind.kind, name)} ${outcome}`);
  return EXIT.ok;
}

export function pause(shell: Shell, words: readonly string[], options: ClusterOptions): Promise<Exit> {
  return steer(shell, words, options, (object) =>
    controlsOf(object).suspend ? { outcome: 'is already paused' } : { spec: { suspend: true }, outcome: 'paused' },
  );
}

/** The phase is Paused between waves too, so whoever resumes a CR that is not suspended wants to know what holds it. */
function whyNothingResumes(object: CustomResource, kind: Kind): string {
  const progress = progressOf(kind, object, { state: 'unknown' });
  const { outcome, message, waiting } = progress;
  if (outcome === 'complete') return 'is not paused';
  if (outcome === 'failed') return `has stopped, and resume does not restart it: ${message}`;
  const remedy = waiting?.command ? `; to approve: ${waiting.command}` : '';
  return `is waiting, and resume does not end the wait: ${describeWait(progress)}${remedy}`;
}

export function resume(shell: Shell, words: readonly string[], options: ClusterOptions): Promise<Exit> {
  return steer(shell, words, options, (object, kind) =>
    controlsOf(object).suspend
      ? { spec: { suspend: null }, outcome: 'resumed' }
      : { outcome: whyNothingResumes(object, kind) },
  );
}

export function unpin(shell: Shell, words: readonly string[], options: ClusterOptions): Promise<Exit> {
  return steer(shell, words, options, (object) =>
    controlsOf(object).pinnedRevision === undefined
      ? { outcome: 'is not pinned' }
      : { spec: { pinnedRevision: null }, outcome: 'follows its source again' },
  );
}
