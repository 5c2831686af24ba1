import { describe } from '../../shared/api/address.ts';
import type { CustomResource, Kind } from '../../shared/api/kind.ts';
import { KINDS } from '../../shared/api/kinds/index.ts';
import { counted } from '../../shared/api/names.ts';
import { UsageError } from '../../shared/errors.ts';
import { tolerate } from '../../shared/kube/api-error.ts';
import { Cluster } from '../cluster/cluster.ts';
import { Snapshot } from '../cluster/snapshot.ts';
import { parseResourceSubject, type Subject, spell } from '../cluster/subject.ts';
import { ageOf } from '../duration.ts';
import { EXIT, type Exit } from '../exit.ts';
import type { ClusterOptions, OutputOptions } from '../options.ts';
import type { Shell } from '../shell.ts';
import { printEvidence } from './evidence.ts';
import { describeKey, describeRollout, problemOf, type Summary, summaryOf, tonedReason } from './summary.ts';
import { inNamespaceOrder, printTargetStates, readTargetStates } from './targets.ts';
import { describeWaitBriefly } from './waiting.ts';

export interface StatusOptions extends ClusterOptions, OutputOptions {
  allNamespaces?: boolean;
  problems?: boolean;
}

async function listSummaries(cluster: Cluster, namespace: string | undefined): Promise<Summary[]> {
  const lists = await Promise.all(
    KINDS.map(async (kind) => {
      const objects = await cluster.list<CustomResource>(kind, { namespace }).catch(tolerate(404));
      if (!objects) throw new UsageError(`the cluster has no kind ${kind.kind}; is Propagator installed there?`);
      return objects.map((object) => summaryOf(kind, object));
    }),
  );
  return inNamespaceOrder(lists.flat());
}

async function showAll({ terminal }: Shell, cluster: Cluster, options: StatusOptions): Promise<void> {
  const { allNamespaces, output } = options;
  const items = await listSummaries(cluster, allNamespaces ? undefined : cluster.namespace);
  if (output) return terminal.data({ items }, output);
  if (items.length === 0)
    terminal.note(allNamespaces ? 'No CRs found.' : `No CRs found in namespace ${cluster.namespace}; -A shows all.`);
  terminal.table(
    ['NAMESPACE', 'NAME', 'SOURCE', 'SYNCED', 'REVISION', 'STATE', 'DEGRADED', 'WAITING'],
    items.map((each) => [
      allNamespaces ? each.namespace : '',
      spell(each.kind, each.name),
      describeKey(each.source) ?? '-',
      `${each.syncedCount}/${each.targetCount}`,
      describeRollout(each),
      tonedReason(each.reason),
      each.degraded && each.degraded.reason !== each.reason ? tonedReason(each.degraded.reason) : '',
      describeWaitBriefly(each),
    ]),
  );
  for (const { waiting } of items) if (waiting?.command) terminal.note(`To approve: ${waiting.command}`);
}

async function showProblems(
  { terminal }: Shell,
  cluster: Cluster,
  subject: Subject<Kind> | undefined,
  options: StatusOptions,
): Promise<Exit> {
  const { allNamespaces, output } = options;
  const all = subject
    ? [summaryOf(subject.kind, await cluster.requireResource(subject.kind, subject.name))]
    : await listSummaries(cluster, allNamespaces ? undefined : cluster.namespace);
  const items = all.flatMap((summary) => {
    const problem = problemOf(summary);
    return problem ? { ...summary, problem: { reason: problem.reason, message: problem.message } } : [];
  });
  const scope = subject || allNamespaces ? '' : ` in namespace ${cluster.namespace}; -A checks all`;
  if (output) terminal.data({ items }, output);
  else if (items.length === 0) terminal.note(`No problem with ${counted(all.length, 'CR')}${scope}.`);
  else {
    terminal.table(
      ['NAMESPACE', 'NAME', 'PROBLEM', 'DETAIL'],
      items.map(({ namespace, kind, name, problem }) => [
        namespace,
        spell(kind, name),
        tonedReason(problem.reason),
        problem.message,
      ]),
    );
  }
  return items.length > 0 ? EXIT.no : EXIT.ok;
}

async function showOne(shell: Shell, cluster: Cluster, subject: Subject<Kind>, options: StatusOptions): Promise<void> {
  const { terminal } = shell;
  const { kind, name } = subject;
  const object = await cluster.requireResource(kind, name);
  const { policy, caveat } = await cluster.installation();
  const snapshot = await Snapshot.take(cluster, policy, [cluster.namespace]);
  const targets = await readTargetStates(snapshot, snapshot.declare(kind, object), terminal);
  const summary = summaryOf(kind, object);
  if (caveat && targets.filter(({ reason }) => reason !== 'PendingRemoval').length !== summary.targetCount)
    terminal.warn(caveat);
  const conditions = object.status?.conditions ?? [];
  const sources = object.status?.sources;
  if (options.output) return terminal.data({ ...summary, sources, conditions, targets }, options.output);

  const { waiting, degraded } = summary;
  terminal.fields({
    Name: describe(summary),
    Source: describeKey(summary.source),
    State: tonedReason(summary.reason),
    Detail: summary.message,
    Waiting: waiting?.message === summary.message ? undefined : waiting?.message,
    Until: waiting?.until,
    'To approve': waiting?.command,
    Degraded: degraded?.message === summary.message ? undefined : degraded?.message,
    Revision: describeRollout(summary),
    'Last write': summary.lastSyncTime && `${ageOf(summary.lastSyncTime, Date.now())} ago`,
  });
  if (sources) terminal.line();
  terminal.table(
    ['ALIAS', 'SOURCE', 'VERSION'],
    (sources ?? []).map((each) => [each.as, describe(each), each.resourceVersion]),
  );
  if (summary.evidence) terminal.line();
  printEvidence(terminal, summary.evidence);
  if (targets.length > 0) terminal.line();
  printTargetStates(terminal, targets);
}

export async function status(shell: Shell, words: readonly string[], options: StatusOptions): Promise<Exit> {
  const subject = words.length > 0 ? parseResourceSubject(words) : undefined;
  if (subject && options.allNamespaces) throw new UsageError('a CR is in one namespace; name that with -n, not -A');
  const cluster = new Cluster(options, shell.env);
  if (options.problems) return showProblems(shell, cluster, subject, options);
  await (subject ? showOne(shell, cluster, subject, options) : showAll(shell, cluster, options));
  return EXIT.ok;
}
