// `rollout retry`. It sets the annotation that tries a failed revision again, or starts content that is kept waiting.
import type { CustomResource } from '../../shared/api/kind.ts';
import { findResource } from '../cluster/resource.ts';
import { spell } from '../cluster/subject.ts';
import { EXIT, type Exit } from '../exit.ts';
import type { ClusterOptions } from '../options.ts';
import type { Shell } from '../shell.ts';
import { conditionOf, hasFailedGate } from '../status/summary.ts';
import { annotate, currentProgress, newRetry } from './annotate.ts';
import { describeWait, type Progress } from './progress.ts';

/** What a retry would ask the syncer to do. Undefined if there is nothing to retry. */
function effectOn(object: CustomResource, { newerContentWaits, revision }: Progress): string | undefined {
  if (newerContentWaits) return 'start its newer content';
  const stalled = conditionOf(object, 'Stalled');
  if (stalled?.status === 'True' && stalled.reason === 'NoEvidence')
    return `look again for a workload that can prove revision ${revision}`;
  return hasFailedGate(object) ? `try revision ${revision} again` : undefined;
}

function whyNothing(progress: Progress): string {
  const { outcome, revision, message } = progress;
  if (outcome === 'complete') return `revision ${revision} is rolled out`;
  return outcome === 'failed' ? `it has stopped, and a retry does not restart it: ${message}` : describeWait(progress);
}

export async function retry(
  { env, terminal }: Shell,
  words: readonly string[],
  options: ClusterOptions,
): Promise<Exit> {
  const { cluster, kind, name } = await findResource({ env, terminal }, words, options);
  const object = await cluster.requireResource(kind, name);
  const subject = spell(kind.kind, name);
  const progress = await currentProgress(cluster, kind, object, terminal, 'retried');
  const effect = effectOn(object, progress);
  if (effect === undefined) {
    terminal.line(`${subject} has nothing to retry: ${whyNothing(progress)}`);
    return EXIT.no;
  }
  await annotate(cluster, kind, object, newRetry(), 'the retry was refused');
  if (progress.suspended) terminal.warn('it is paused, so no copy changes until "rollout resume"');
  terminal.line(`${subject} is asked to ${effect}`);
  return EXIT.ok;
}
