// The stored revisions, from the CR's status. Their content is in a namespace where users have no rights.
import type { CustomResource, Kind } from '../../shared/api/kind.ts';
import { UsageError } from '../../shared/errors.ts';
import { findResource } from '../cluster/resource.ts';
import { spell } from '../cluster/subject.ts';
import { EXIT, type Exit } from '../exit.ts';
import type { ClusterOptions, OutputOptions } from '../options.ts';
import type { Shell } from '../shell.ts';
import { controlsOf } from '../status/summary.ts';
import { foreignSourceOf } from './servable.ts';

export const NO_HISTORY = 'has no stored revisions; spec.revisionHistoryLimit sets how many are kept';

export function requireHistory({ kind, schema }: Kind): void {
  if (!schema.properties?.pinnedRevision) throw new UsageError(`a ${kind} keeps no revisions`);
}

function revisionsOf(object: CustomResource): { revision: number; time: string; roles: string[] }[] {
  const { history = [], revision: current, stableRevision, failedWorkload } = object.status?.rollout ?? {};
  const roles = {
    [failedWorkload ? 'failed' : 'current']: current,
    stable: stableRevision,
    pinned: controlsOf(object).pinnedRevision,
  };
  return history.map(({ revision, time, completed }) => ({
    revision,
    time,
    roles: [
      ...Object.keys(roles).filter((role) => roles[role] === revision),
      ...(completed || revision === current ? [] : ['incomplete']),
      ...(foreignSourceOf(object, revision) ? ['other source'] : []),
    ],
  }));
}

export async function listRevisions(
  { env, terminal }: Shell,
  words: readonly string[],
  options: ClusterOptions & OutputOptions,
): Promise<Exit> {
  const { cluster, kind, name } = await findResource({ env, terminal }, words, options);
  requireHistory(kind);
  const items = revisionsOf(await cluster.requireResource(kind, name));
  if (options.output) terminal.data({ items }, options.output);
  else if (items.length === 0) terminal.note(`${spell(kind.kind, name)} ${NO_HISTORY}`);
  else {
    terminal.table(
      ['REVISION', 'STORED', 'ROLE'],
      items.map(({ revision, time, roles }) => [String(revision), time, roles.join(', ')]),
    );
  }
  return EXIT.ok;
}
