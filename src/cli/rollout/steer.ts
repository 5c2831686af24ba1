// Pause, resume, undo and unpin. Each sets one field of the spec, and the syncer does the rest.
import type { CustomResource } from '../../shared/api/kind.ts';
import { quote } from '../../shared/api/names.ts';
import type { RolloutStatus } from '../../shared/api/status.ts';
import { UsageError } from '../../shared/errors.ts';
import { Cluster } from '../cluster/cluster.ts';
import { parseResourceSubject, spell } from '../cluster/subject.ts';
import { EXIT, type Exit } from '../exit.ts';
import type { ClusterOptions } from '../options.ts';
import type { Shell } from '../shell.ts';
import { controlsOf } from '../status/summary.ts';
import { NO_HISTORY, requireHistory } from './history.ts';

export interface UndoOptions extends ClusterOptions {
  toRevision?: string;
}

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
  decide: (object: CustomResource) => Edit,
): Promise<Exit> {
  const { kind, name } = parseResourceSubject(words);
  const cluster = new Cluster(options, env);
  const object = await cluster.requireResource(kind, name);
  const { spec, outcome } = decide(object);
  if (spec) await cluster.client.patch(kind, object.metadata, 'merge', { spec });
  terminal.line(`${spell(kind.kind, name)} ${outcome}`);
  return EXIT.ok;
}

/** The stable revision while another has not completed; otherwise the newest earlier one that completed. */
function previousRevision({ history = [], revision, stableRevision }: RolloutStatus, served: number): number {
  const stored = history.map((each) => each.revision);
  if (served === revision && stableRevision !== undefined && stableRevision < served && stored.includes(stableRevision))
    return stableRevision;
  const earlier = history.filter((each) => each.completed && each.revision < served);
  if (earlier.length === 0)
    throw new UsageError(
      `no revision before ${served} that completed is stored; see "rollout history" and --to-revision`,
    );
  return Math.max(...earlier.map((each) => each.revision));
}

function storedRevision({ history = [] }: RolloutStatus, asked: string): number {
  const stored = history.map((each) => each.revision);
  const revision = stored.find((each) => String(each) === asked);
  if (revision === undefined)
    throw new UsageError(`revision ${quote(asked)} is not stored; the stored ones are ${stored.join(', ')}`);
  return revision;
}

export function pause(shell: Shell, words: readonly string[], options: ClusterOptions): Promise<Exit> {
  return steer(shell, words, options, (object) =>
    controlsOf(object).suspend ? { outcome: 'is already paused' } : { spec: { suspend: true }, outcome: 'paused' },
  );
}

export function resume(shell: Shell, words: readonly string[], options: ClusterOptions): Promise<Exit> {
  return steer(shell, words, options, (object) =>
    controlsOf(object).suspend ? { spec: { suspend: null }, outcome: 'resumed' } : { outcome: 'is not paused' },
  );
}

export function undo(shell: Shell, words: readonly string[], options: UndoOptions): Promise<Exit> {
  const { kind, name } = parseResourceSubject(words);
  requireHistory(kind);
  return steer(shell, words, options, (object) => {
    const rollout = object.status?.rollout;
    if (!rollout?.history?.length) throw new UsageError(`${spell(kind.kind, name)} ${NO_HISTORY}`);
    const { suspend, pinnedRevision: served = rollout.revision } = controlsOf(object);
    const { toRevision } = options;
    const revision = toRevision === undefined ? previousRevision(rollout, served) : storedRevision(rollout, toRevision);
    if (suspend) shell.terminal.warn('it is paused, so no copy changes until "rollout resume"');
    return {
      spec: { pinnedRevision: revision },
      outcome: `pinned to revision ${revision}; it ignores its source until "rollout unpin"`,
    };
  });
}

export function unpin(shell: Shell, words: readonly string[], options: ClusterOptions): Promise<Exit> {
  return steer(shell, words, options, (object) =>
    controlsOf(object).pinnedRevision === undefined
      ? { outcome: 'is not pinned' }
      : { spec: { pinnedRevision: null }, outcome: 'follows its source again' },
  );
}
