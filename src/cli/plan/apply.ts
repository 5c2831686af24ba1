// What an object becomes when a manifest is applied to it.

import { parseJson } from '../../shared/api/json.ts';
import { isRecord } from '../../shared/api/schema.ts';
import { type DataObject, type KubeObject, LAST_APPLIED } from '../../shared/kube/objects.ts';

type Fields = Record<string, unknown>;

const entriesOf = (value: unknown): Map<string, unknown> => new Map(isRecord(value) ? Object.entries(value) : []);

/** A field goes if the manifest sets it to null, or had it last time and has it no more. Others' fields stay. */
function mergeThreeWays(last: unknown, wanted: Fields, live: unknown): Fields {
  const [before, merged] = [entriesOf(last), entriesOf(live)];
  for (const key of before.keys()) {
    if (!Object.hasOwn(wanted, key)) merged.delete(key);
  }
  for (const [key, value] of Object.entries(wanted)) {
    if (value === null) merged.delete(key);
    else merged.set(key, isRecord(value) ? mergeThreeWays(before.get(key), value, merged.get(key)) : value);
  }
  return Object.fromEntries(merged);
}

export function lastApplied({ metadata }: KubeObject): unknown {
  return parseJson(metadata.annotations?.[LAST_APPLIED]);
}

/** As client-side `kubectl apply` does or, with `replace`, as `kubectl replace`. The manifest's metadata is valid. */
export function applied<Item extends KubeObject>(
  manifest: Fields,
  identity: { namespace: string | undefined; name: string },
  live: Item | undefined,
  replace: boolean,
): Item {
  const base = replace ? undefined : live;
  const whole = Object.fromEntries(Object.entries(manifest).filter(([, value]) => value !== null));
  const { status: _, ...merged } = base ? mergeThreeWays(lastApplied(base), manifest, base) : whole;
  const { labels, annotations } = isRecord(merged.metadata) ? merged.metadata : {};
  // The rest of the metadata is the API server's, whatever an exported manifest says.
  const metadata = { ...live?.metadata, ...identity, labels: labels ?? {}, annotations: annotations ?? {} };
  return { ...merged, metadata, ...(live && 'status' in live && { status: live.status }) } as unknown as Item;
}

/** As the API server stores a Secret: with a type, and with `stringData` folded into canonical base64. */
export function asStoredSecret({ stringData = {}, ...secret }: DataObject & { stringData?: object }): DataObject {
  const encode = (values: object, from: BufferEncoding): [string, string][] =>
    Object.entries(values).map(([key, value]) => [key, Buffer.from(String(value ?? ''), from).toString('base64')]);
  const data = Object.fromEntries([...encode(secret.data ?? {}, 'base64'), ...encode(stringData, 'utf8')]);
  return { ...secret, type: secret.type || 'Opaque', data };
}
