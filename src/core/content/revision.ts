// A revision as a Secret in Propagator's namespace. Users' clusters hold these, so this is a stored format.
import { Ajv } from 'ajv';
import Type, { type Static } from 'typebox';
import { type Address, keyOf } from '../../shared/api/address.ts';
import type { Intent, Owner } from '../../shared/api/intent.ts';
import { REVISION_LAYOUT, REVISION_OF } from '../../shared/api/markers.ts';
import type { DataObject, Metadata } from '../../shared/kube/objects.ts';
import { type Content, type Entry, entryOf, hashed } from './content.ts';
import { Document } from './document.ts';
import { Payload } from './payload.ts';

/** The data is stored key for key, so whatever fits a copy fits here. This annotation holds the rest. */
const Layout = Type.Object({
  format: Type.Literal(1),
  owner: Type.String(),
  source: Type.String(),
  type: Type.Optional(Type.String()),
  binaryKeys: Type.Array(Type.String()),
  /** Pairs of the copy's name for a key and the source's. */
  origins: Type.Array(Type.Tuple([Type.String(), Type.String()])),
  checksum: Type.String(),
});
type Layout = Static<typeof Layout>;
const isLayout = new Ajv().compile<Layout>(Layout);

export function revisionAddress(productNamespace: string, { uid }: Owner, revision: number): Address {
  return { kind: 'Secret', namespace: productNamespace, name: `propagator-revision-${uid}-${revision}` };
}

function layoutFor({ owner, source }: Intent, { type, entries, origins, checksum }: Payload): string {
  const binaryKeys = [...entries].flatMap(([key, { binary }]) => (binary ? key : []));
  return JSON.stringify({
    format: 1,
    owner: keyOf(owner),
    source: keyOf(source),
    type,
    binaryKeys,
    origins: [...origins],
    checksum,
  } satisfies Layout);
}

export function layoutOn({ annotations }: Metadata): Layout | undefined {
  try {
    const layout: unknown = JSON.parse(annotations?.[REVISION_LAYOUT] ?? '');
    return isLayout(layout) ? layout : undefined;
  } catch {
    return undefined;
  }
}

export function encodeRevision({ namespace, name }: Address, intent: Intent, payload: Payload): DataObject {
  const toBase64 = ({ value, binary }: Entry): string =>
    binary || payload.type !== undefined ? value : Buffer.from(value).toString('base64');
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    type: 'propagator.platform.dev/revision',
    metadata: {
      namespace,
      name,
      labels: { [REVISION_OF]: intent.owner.uid },
      annotations: { [REVISION_LAYOUT]: layoutFor(intent, payload) },
    },
    data: Object.fromEntries([...payload.entries].map(([key, entry]) => [key, toBase64(entry)])),
  };
}

/** The content under the source's own key names, or undefined if it is not what was stored. */
function unpack({ entries }: Content, { type, binaryKeys, origins, checksum }: Layout): Content | undefined {
  const [binary, sourceNames] = [new Set(binaryKeys), new Map(origins)];
  const stored = new Map<string, Entry>();
  for (const [key, entry] of entries) {
    if (binary.has(key)) stored.set(key, entryOf(entry.value, true));
    else stored.set(key, type === undefined ? entryOf(Buffer.from(entry.value, 'base64').toString(), false) : entry);
  }
  if (hashed({ type, entries: stored }).checksum !== checksum) return undefined;
  return { type, entries: new Map([...stored].map(([key, entry]) => [sourceNames.get(key) ?? key, entry])) };
}

/** What a revision's Secret holds, with the source's own key names. */
export interface UnpackedRevision {
  layout: Layout;
  /** Unset if the data is not what was stored. */
  original: Document | undefined;
}

function unpacked(document: Document): UnpackedRevision | undefined {
  const layout = document.revision ? undefined : layoutOn(document.metadata);
  if (layout) {
    const content = unpack(document.content, layout);
    document.revision = { layout, original: content && new Document(document.metadata, content) };
  }
  return document.revision;
}

/** The revision as it may be served today: through today's key filter, and only for the source that it came from. */
export function decodeRevision(
  document: Document | undefined,
  intent: Pick<Intent, 'source' | 'projection'>,
): Payload | 'missing' | 'other-source' {
  const { layout, original } = (document && unpacked(document)) ?? {};
  if (!layout) return 'missing';
  if (layout.source !== keyOf(intent.source)) return 'other-source';
  const renames = layout.origins.map(([name, origin]) => [origin, name] as const);
  const payload = original?.project({ ...intent.projection, renames });
  return payload instanceof Payload ? payload : 'missing';
}

/** Whether this stored revision holds exactly this payload, for this source. */
export function holdsRevision(document: Document, intent: Intent, { checksum, origins }: Payload): boolean {
  const { layout, original } = unpacked(document) ?? {};
  return (
    original !== undefined &&
    layout?.checksum === checksum &&
    layout.source === keyOf(intent.source) &&
    layout.origins.length === origins.size &&
    layout.origins.every(([name, origin]) => origins.get(name) === origin)
  );
}
