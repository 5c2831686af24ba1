// `rollout status`. It polls, which takes no right but `get`.
import { type Address, DATA_KINDS, describe, parseKey } from '../../shared/api/address.ts';
import type { CustomResource, Kind } from '../../shared/api/kind.ts';
import { messageOf, UsageError } from '../../shared/errors.ts';
import { ApiError, hasCode } from '../../shared/kube/api-error.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import { sleep } from '../../shared/time.ts';
import { Cluster } from '../cluster/cluster.ts';
import { parseResourceSubject, type Subject, spell } from '../cluster/subject.ts';
import { parseDuration } from '../duration.ts';
import { EXIT, type Exit } from '../exit.ts';
import type { ClusterOptions, OutputOptions } from '../options.ts';
import type { Shell } from '../shell.ts';
import type { Terminal } from '../terminal/terminal.ts';
import { toned } from '../terminal/text.ts';
import { openDisplay } from './display.ts';
import { type ObservedSource, type Progress, progressOf } from './progress.ts';

export interface FollowOptions extends ClusterOptions, OutputOptions {
  timeout: string;
  watch: 'true' | 'false';
}

const POLL_MS = 300;

function sourceOf({ status }: CustomResource): Address | undefined {
  const reference = parseKey(status?.source ?? '');
  const kind = DATA_KINDS.find((each) => each === reference?.kind);
  return reference && kind && { ...reference, kind };
}

async function sight({ client }: Cluster, source: Address | undefined, terminal: Terminal): Promise<ObservedSource> {
  if (!source) return 'unknown';
  try {
    const object = await client.get(RESOURCES[source.kind], source, { metadataOnly: true });
    return object ? { version: object.metadata.resourceVersion ?? '' } : 'missing';
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    terminal.warn(`you may not get ${describe(source)}, so an edit that the syncer has not yet seen goes unnoticed`);
    return 'unknown';
  }
}

async function poll(cluster: Cluster, { kind, name }: Subject<Kind>, terminal: Terminal): Promise<Progress> {
  const object = await cluster.requireResource(kind, name);
  return progressOf(kind, object, await sight(cluster, sourceOf(object), terminal));
}

/** An API server that restarts in the middle of a long rollout should not fail the pipeline. */
function isPassing(error: unknown): boolean {
  return error instanceof ApiError ? error.code === 429 || error.code >= 500 : !(error instanceof UsageError);
}

function printOutcome(terminal: Terminal, progress: Progress, watched: boolean): void {
  const { kind, name, outcome, revision, pinnedRevision, syncedCount, targetCount, message } = progress;
  const subject = `${spell(kind, name)} `;
  if (outcome === 'complete') {
    const served = `${pinnedRevision === undefined ? '' : 'pinned '}revision ${revision}`;
    terminal.line(subject, toned('green', 'rolled out'), ` ${served}: ${message}`);
  } else if (outcome === 'failed') {
    terminal.line(subject, toned('red', 'failed'), `: ${message}`);
  } else {
    const verdict = toned('yellow', watched ? 'timed out' : 'is not complete');
    terminal.line(subject, verdict, `: ${syncedCount}/${targetCount} in sync; ${message}`);
  }
}

export async function follow(
  { env, terminal }: Shell,
  words: readonly string[],
  options: FollowOptions,
): Promise<Exit> {
  const subject = parseResourceSubject(words);
  const deadline = Date.now() + (parseDuration(options.timeout, '--timeout') || Number.POSITIVE_INFINITY);
  const watches = options.watch === 'true';
  const cluster = new Cluster(options, env);
  let progress = await poll(cluster, subject, terminal);
  const display = options.output ? undefined : openDisplay(terminal);
  try {
    while (watches && progress.outcome === 'pending' && Date.now() < deadline) {
      display?.show(progress);
      await sleep(POLL_MS);
      try {
        progress = await poll(cluster, subject, terminal);
      } catch (error) {
        if (!isPassing(error)) throw error;
        progress = { ...progress, message: `cannot reach the API server: ${messageOf(error)}` };
      }
    }
  } finally {
    display?.close();
  }
  if (progress.pinnedRevision !== undefined) {
    terminal.warn(
      `it is pinned to revision ${progress.pinnedRevision}, so changes of its source go nowhere until "rollout unpin"`,
    );
  }
  if (options.output) terminal.data(progress, options.output);
  else printOutcome(terminal, progress, watches);
  return progress.outcome === 'complete' ? EXIT.ok : EXIT.no;
}
