// `rollout accept`. It sets the annotation that lets one revision go on without proof, or lets held-back deletions go ahead.
import { steeringOf } from '../../shared/api/approval.ts';
import { ACCEPTED, ACCEPTED_DELETIONS } from '../../shared/api/markers.ts';
import { UsageError } from '../../shared/errors.ts';
import { findResource } from '../cluster/resource.ts';
import { spell } from '../cluster/subject.ts';
import { EXIT, type Exit } from '../exit.ts';
import type { ClusterOptions } from '../options.ts';
import type { Shell } from '../shell.ts';
import { controlsOf, hasFailedGate } from '../status/summary.ts';
import { annotate, currentProgress, parseRevision } from './annotate.ts';

export interface AcceptOptions extends ClusterOptions {
  revision?: string;
  deletions?: boolean;
}

export async function accept(
  { env, terminal }: Shell,
  words: readonly string[],
  options: AcceptOptions,
): Promise<Exit> {
  const meant = parseRevision(options.revision);
  const { cluster, kind, name } = await findResource({ env, terminal }, words, options);
  const object = await cluster.requireResource(kind, name);
  const subject = spell(kind.kind, name);
  const { healthGate, waves = [] } = controlsOf(object).strategy ?? {};
  if (!healthGate && !options.deletions)
    throw new UsageError(`${subject} has no spec.strategy.healthGate, so no revision of it waits for proof`);
  if (!healthGate && !waves.some(({ requireApproval }) => requireApproval))
    throw new UsageError(`${subject} has neither a health gate nor requireApproval, so no deletion is held back`);
  const { revision, outcome, message } = await currentProgress(cluster, kind, object, terminal, 'accepted');

  const answer = (exit: Exit, text: string): Exit => {
    terminal.line(`${subject} ${text}`);
    return exit;
  };
  // The webhook compares the number with the CR as it is then, so a newer revision or spec cannot slip in.
  const set = (key: string, value: number): Promise<void> =>
    annotate(cluster, kind, object, { [key]: String(value) }, 'the acceptance was refused');
  const { accepted, acceptedDeletions } = steeringOf(object.metadata.annotations);
  if (revision === undefined) return answer(EXIT.no, `has no revision to accept: ${message}`);
  if (revision !== (meant ?? revision))
    return answer(EXIT.no, `is at revision ${revision}, not ${meant}; nothing is accepted`);

  if (options.deletions) {
    const { generation = 1 } = object.metadata;
    if (acceptedDeletions === generation)
      return answer(EXIT.ok, `is already accepted for the deletions of generation ${generation}`);
    await set(ACCEPTED_DELETIONS, generation);
    return answer(EXIT.ok, `accepted for the deletions of generation ${generation}`);
  }
  if (hasFailedGate(object))
    return answer(
      EXIT.no,
      `failed its health gate with revision ${revision}, which cannot be accepted; fix the source, or run "propagator rollout retry"`,
    );
  if (accepted === revision) return answer(EXIT.ok, `is already accepted for revision ${revision}`);
  // A stub can still wait for proof when the rollout is complete.
  if (outcome === 'complete' && !object.status?.outOfSyncCount)
    return answer(EXIT.no, `has nothing to accept: revision ${revision} is rolled out`);
  await set(ACCEPTED, revision);
  return answer(EXIT.ok, `accepted for revision ${revision}, which goes on without proof`);
}
