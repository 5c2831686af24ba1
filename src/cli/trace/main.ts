import { type Place, placeOf } from '../../core/index.ts';
import { describe } from '../../shared/api/address.ts';
import { isCopy } from '../../shared/api/markers.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import { Cluster } from '../cluster/cluster.ts';
import { Snapshot } from '../cluster/snapshot.ts';
import { parseDataSubject } from '../cluster/subject.ts';
import { EXIT, type Exit } from '../exit.ts';
import type { ClusterOptions, OutputOptions } from '../options.ts';
import type { Shell } from '../shell.ts';
import { describeKey, tonedReason } from '../status/summary.ts';
import { printTargetStates } from '../status/targets.ts';
import type { Terminal } from '../terminal/terminal.ts';
import { type CopyTrace, type Trace, traceCopy, traceOriginal } from './lineage.ts';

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

export async function trace(
  { env, terminal }: Shell,
  words: readonly string[],
  options: ClusterOptions & OutputOptions,
): Promise<Exit> {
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
  if (options.output) terminal.data({ kind, namespace, name, ...found }, options.output);
  else print(terminal, place, found);
  return EXIT.ok;
}
