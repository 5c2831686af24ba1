// What the commands that steer a rollout by an annotation have in common.
import { parseOrdinal } from '../../shared/api/approval.ts';
import type { CustomResource, Kind } from '../../shared/api/kind.ts';
import { RETRY } from '../../shared/api/markers.ts';
import { quote } from '../../shared/api/names.ts';
import { UsageError } from '../../shared/errors.ts';
import { denialOf } from '../../shared/kube/api-error.ts';
import type { Labels } from '../../shared/kube/objects.ts';
import type { Cluster } from '../cluster/cluster.ts';
import type { Terminal } from '../terminal/terminal.ts';
import { type Progress, progressOf } from './progress.ts';
import { observeSources } from './source.ts';

export function parseRevision(text: string | undefined): number | undefined {
  const revision = parseOrdinal(text);
  if (text !== undefined && revision === undefined)
    throw new UsageError(`--revision must be a number from 1, not ${quote(text)}`);
  return revision;
}

/** Refuses a status that is behind: its revision is about to be replaced, or is not the content that the user means. */
export async function currentProgress(
  cluster: Cluster,
  kind: Kind,
  object: CustomResource,
  terminal: Terminal,
  done: 'approved' | 'accepted' | 'retried',
): Promise<Progress> {
  const progress = progressOf(kind, object, await observeSources(cluster, kind, object, terminal));
  if (progress.reason === 'NotObserved')
    throw new UsageError(`nothing is ${done}, since ${progress.message}; try again`);
  if (progress.newerContentWaits && done !== 'retried')
    throw new UsageError(`nothing is ${done}, since ${progress.message}`);
  return progress;
}

/** The uid keeps the annotations from another CR that has taken the name meanwhile. `refusal` precedes the webhook's reason. */
export async function annotate(
  cluster: Cluster,
  kind: Kind,
  { metadata }: CustomResource,
  annotations: Labels,
  refusal: string,
): Promise<void> {
  try {
    await cluster.client.patch(kind, metadata, 'merge', { metadata: { uid: metadata.uid, annotations } });
  } catch (error) {
    const denial = denialOf(error);
    throw denial === undefined ? error : new UsageError(`${refusal}: ${denial}`);
  }
}

/** Any new value would do. The time also tells a reader when somebody asked. */
export function newRetry(): Labels {
  return { [RETRY]: new Date().toISOString() };
}
