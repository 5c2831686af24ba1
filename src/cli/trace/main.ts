import { type Place, placeOf } from '../../core/index.ts';
import { describe } from '../../shared/api/address.ts';
import { CHECKSUM, isCopy, OWNER } from '../../shared/api/markers.ts';
import { listSome } from '../../shared/api/names.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import { Cluster } from '../cluster/cluster.ts';
import { Snapshot } from '../cluster/snapshot.ts';
import { parseDataSubject, spell } from '../cluster/subject.ts';
import { EXIT, type Exit } from '../exit.ts';
import type { ClusterOptions, OutputOptions } from '../options.ts';
import type { Shell } from '../shell.ts';
import { describeKey, tonedReason } from '../status/summary.ts';
import { printTargetStates } from '../status/targets.ts';
import type { Terminal } from '../terminal/terminal.ts';
import { toned } from '../terminal/text.ts';
import { ConsumerFinder } from './consumers.ts';
import { type CopyTrace, holdsCopy, type Trace, type TracedCopy, traceCopy, traceOriginal } from './lineage.ts';

const ROLES = {
  copy: 'a managed copy',
  source: 'a source',
  released: 'a released copy, which gets no updates',
  unmanaged: 'neither a source nor a copy',
};

function print(terminal: Terminal, place: Place, found: Trace & Partial<Omit<CopyTrace, 'role'>>): void {
  const { role, source, sources, owner, formerOwner, reason, message, revision, copies = [] } = found;
  terminal.fields({
    Name: describe(place),
    Role: ROLES[role],
    Source: sources?.map(describeKey).join(', ') ?? describeKey(source),
    Owner: describeKey(owner),
    'Former owner': describeKey(formerOwner),
    State: reason && tonedReason(reason),
    Detail: message,
    Revision: revision?.toString(),
  });
  if (copies.length > 0) terminal.line();
  printTargetStates(
    terminal,
    copies.map((copy) => ({ ...copy, owner: describeKey(copy.owner) })),
  );
}

/** A copy in sync may bear an earlier number, since a revision that leaves it as it is writes nothing. */
function lagsBehind({ reason, revision, owner }: TracedCopy, { resources }: Snapshot): boolean {
  if (['Synced', 'HealthGateFailed'].includes(reason)) return false;
  const current = resources.get(owner)?.object.status?.rollout?.revision ?? 0;
  return ['PendingRollout', 'Halted', 'RolledBack', 'Suspended'].includes(reason) || (revision ?? current) < current;
}

async function addConsumers(snapshot: Snapshot, copies: readonly TracedCopy[], terminal: Terminal): Promise<void> {
  const finder = new ConsumerFinder(snapshot.cluster);
  const { found, current } = await finder.read(copies.filter(holdsCopy));
  const add = async ({ copy, metadata }: (typeof found)[number]): Promise<void> => {
    const isBehind =
      copy.reason === 'Released'
        ? current.size > 0 && !current.has(metadata.annotations?.[CHECKSUM] ?? '')
        : lagsBehind(copy, snapshot);
    copy.consumers = await finder.of(placeOf(copy.kind, copy), metadata, isBehind);
  };
  await Promise.all(found.map(add));
  if (finder.unlisted.size > 0)
    terminal.warn(`you may not see ${listSome([...finder.unlisted].sort())}, so consumers may be missing`);
}

function printConsumers(
  terminal: Terminal,
  copies: readonly Pick<TracedCopy, 'namespace' | 'name' | 'consumers'>[],
): void {
  const rows = copies.flatMap(({ namespace, name, consumers = [] }) =>
    consumers.map((each) => [
      namespace,
      name,
      spell(each.kind, each.name),
      each.runsOlderValue ? toned('red', 'older') : 'current',
    ]),
  );
  terminal.line();
  if (rows.length === 0) terminal.line('No workload or pod that you may see uses it.');
  terminal.table(['NAMESPACE', 'COPY', 'CONSUMER', 'VALUE'], rows);
}

export interface TraceOptions extends ClusterOptions, OutputOptions {
  consumers?: boolean;
}

export async function trace({ env, terminal }: Shell, words: readonly string[], options: TraceOptions): Promise<Exit> {
  const { kind, name } = parseDataSubject(words);
  const cluster = new Cluster(options, env);
  const { namespace } = cluster;
  const place = placeOf(kind, { namespace, name });
  const metadata = (await cluster.client.get(RESOURCES[kind], place, { metadataOnly: true }))?.metadata;
  const { policy } = await cluster.installation();
  const snapshot = await Snapshot.take(cluster, policy, [namespace]);
  const found = await (metadata && isCopy(metadata)
    ? traceCopy(snapshot, place, metadata, terminal)
    : traceOriginal(snapshot, place, metadata, terminal));
  const itself =
    found.role === 'copy' || found.role === 'released'
      ? [{ reason: 'Released', message: '', ...found, ...place, owner: metadata?.annotations?.[OWNER] ?? '' }]
      : [];
  const users: TracedCopy[] = 'copies' in found ? (found.copies ?? []) : itself;
  if (options.consumers) await addConsumers(snapshot, users, terminal);
  if (options.output)
    terminal.data(
      { kind, namespace, name, ...found, consumers: itself.length > 0 ? users[0]?.consumers : undefined },
      options.output,
    );
  else print(terminal, place, found);
  if (options.consumers && !options.output) printConsumers(terminal, users);
  return EXIT.ok;
}
