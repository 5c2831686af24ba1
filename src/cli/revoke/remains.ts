// What may still have a value after its revision has been revoked.
import { type Declaration, isPresent, placeOf } from '../../core/index.ts';
import { DATA_KINDS, keyOf, parseKey } from '../../shared/api/address.ts';
import { CHECKSUM, PENDING_RESTARTS, RELEASED_FROM } from '../../shared/api/markers.ts';
import { listSome } from '../../shared/api/names.ts';
import { retainsCertificates, sourceKeysOf } from '../../shared/api/sources.ts';
import type { Snapshot } from '../cluster/snapshot.ts';
import { describeKey } from '../status/summary.ts';
import { ConsumerFinder } from '../trace/consumers.ts';
import { findCopies, holdsCopy, type TracedCopy } from '../trace/lineage.ts';

export interface Remain {
  /** `Kind/namespace/name`. */
  object: string;
  why: string;
  /** Whether the syncer or Kubernetes is dealing with it. */
  isPassing: boolean;
}

export interface Remains {
  remaining: Remain[];
  /** What the user may not see, and where the value may be too. */
  unseen: string[];
}

/** Unset if waiting would clear nothing. */
export function describeWait(remaining: readonly Remain[]): string | undefined {
  const passing = remaining.filter(({ isPassing }) => isPassing).map(({ object }) => describeKey(object) ?? object);
  return passing.length > 0 ? `Waiting for the old value to leave ${listSome(passing, 3)}` : undefined;
}

function inHistory({ key, object, intent }: Declaration, revokedKey: string): Remain[] {
  const { history = [], revision, revocation } = object.status?.rollout ?? {};
  const isOwn = key === revokedKey;
  const stored = history
    .map((each) => each.revision)
    .filter((each) => (isOwn ? each <= (revocation?.upTo ?? 0) : each !== revision));
  const remain = (why: string): Remain[] => [{ object: key, why, isPassing: isOwn }];
  const remedy = isOwn ? 'they are yet to be deleted' : 'revoke there too';
  if (stored.length > 0) return remain(`it stores the revisions ${listSome(stored.map(String), 10)}; ${remedy}`);
  if (isOwn) return [];
  if (intent?.pinnedRevision !== undefined)
    return remain(`it is pinned to revision ${revision}; unpin it, and ${remedy}`);
  return intent && retainsCertificates(intent) && revocation?.replacedBy !== revision
    ? remain(`it retains certificates; ${remedy}`)
    : [];
}

function whyBehind(copy: TracedCopy, snapshot: Snapshot): string | undefined {
  const { reason, message, owner, revision } = copy;
  if (reason === 'Synced' || reason === 'HealthGateFailed') return undefined;
  if (reason === 'Released')
    return `it was released, and gets no updates; delete it, or give it the new value and remove ${RELEASED_FROM}, and then restart its pods`;
  if (reason !== 'Held') return `${reason}: ${message}`;
  const observed = snapshot.objectAt(keyOf(copy));
  if (isPresent(observed) && observed.keys.isEdited(snapshot.key))
    return 'it is held and edited; save the edits, and run "propagator hold --lift" on it';
  return revision === snapshot.resources.get(owner)?.object.status?.rollout?.revision
    ? undefined
    : `it is held on revision ${revision}`;
}

export async function findRemains(snapshot: Snapshot, revoked: Declaration): Promise<Remains> {
  const unseen = new Set<string>();
  const sources = (revoked.intent ? sourceKeysOf(revoked.intent, revoked.object.status) : []).flatMap((key) => {
    const source = parseKey(key);
    const kind = DATA_KINDS.find((each) => each === source?.kind);
    return source && kind ? placeOf(kind, source) : [];
  });
  const copies = new Map<string, TracedCopy>();
  for (const source of sources)
    for (const copy of await findCopies(snapshot, source, { warn: (gap) => unseen.add(gap) }))
      if (holdsCopy(copy)) copies.set(keyOf(copy), copy);
  const readers = new Set([
    revoked.key,
    ...sources.flatMap(({ key }) => snapshot.readersOf(key).map(({ owner }) => keyOf(owner))),
  ]);

  const finder = new ConsumerFinder(snapshot.cluster);
  const { found, current } = await finder.read([...copies.values()]);
  const ofCopy = async ({ copy, metadata }: (typeof found)[number]): Promise<Remain[]> => {
    const leftWithNewValue = copy.reason === 'Released' && current.has(metadata.annotations?.[CHECKSUM] ?? '');
    const why = leftWithNewValue ? undefined : whyBehind(copy, snapshot);
    const isOwn = copy.owner === revoked.key;
    const isPassing =
      isOwn && (['PendingRollout', 'Suspended'].includes(copy.reason) || why?.startsWith('it is held on') === true);
    if (why)
      return [
        {
          object: keyOf(copy),
          why: isOwn || copy.reason === 'Released' ? why : `its CR, ${copy.owner}, lags: ${why}`,
          isPassing,
        },
      ];
    const awaitsRestart = PENDING_RESTARTS in (metadata.annotations ?? {});
    const pods = (await finder.of(placeOf(copy.kind, copy), metadata, false)).filter(
      (each) => each.kind === 'Pod' && each.runsOlderValue,
    );
    return pods.map(({ name, isBeingReplaced }) => ({
      object: keyOf({ kind: 'Pod', namespace: copy.namespace, name }),
      why: `it read ${copy.name} at its start, before that changed; ${isBeingReplaced ? 'it is being replaced, so check that the new pods become ready' : 'restart it'}`,
      isPassing: isBeingReplaced || awaitsRestart,
    }));
  };
  const ofCopies = (await Promise.all(found.map(ofCopy))).flat();
  const ofHistory = [...readers]
    .flatMap((key) => snapshot.resources.get(key) ?? [])
    .flatMap((each) => inHistory(each, revoked.key));
  if (finder.unlisted.size > 0) unseen.add(`you may not see ${listSome([...finder.unlisted].sort())}`);
  return { remaining: [...ofCopies, ...ofHistory], unseen: [...unseen] };
}
