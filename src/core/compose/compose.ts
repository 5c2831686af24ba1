// From the contents of a CR's sources to the one payload of its copies. The same inputs always give the same bytes.
import { describe } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { quote } from '../../shared/api/names.ts';
import { keysForType, missingForType, SSH_AUTH, satisfiesType, TOKEN_TYPES } from '../../shared/api/secret-types.ts';
import { LONE, type Output, type OutputEntry, REGISTRY_TYPES } from '../../shared/api/sources.ts';
import type { Steps } from '../../shared/api/steps.ts';
import { bytesOf, type Entry, entryFor } from '../content/content.ts';
import { ANY_NAMESPACE, Payload, type Slot } from '../content/payload.ts';
import type { Explanation } from '../plan/verdict.ts';
import { type Bundled, collect, encodeBundle } from './bundle.ts';
import { CannotCompose, OutputSize } from './problem.ts';
import { collision, type ReadObject } from './read.ts';
import { mergeLogins, readLogins } from './registries.ts';
import { render } from './template.ts';

export interface Composition {
  payload: Payload;
  /** The certificates that the sources have now. */
  present: readonly Bundled[];
  /** Those that are in a bundle only because they are retained. */
  retained: readonly Bundled[];
}

interface Taken {
  object: ReadObject;
  payload: Payload;
}

function take(object: ReadObject, { projection }: Intent): Taken {
  const payload = object.document.project(projection);
  if (payload instanceof Payload) return { object, payload };
  const why = `has a key ${quote(payload.collidesAt)}, and renameKeys gives that name to another; rename or exclude one`;
  throw new CannotCompose('KeyCollision', `${describe(object.place)} ${why}`);
}

/**
 * Unset for a ConfigMap. Without a type of its own, a Secret keeps that of the one named Secret whose keys it takes. Kubernetes
 * acts on a token's type, so only a plain copy keeps that.
 */
function typeOf({ kind, type, from, data }: Output, [first]: readonly Taken[]): string | undefined {
  if (kind === 'ConfigMap') return undefined;
  const inherits = from.length === 1 && first?.object.source.name !== undefined;
  const inherited = inherits ? first.payload.type : undefined;
  const isBuilt = data.length > 0 || from[0] !== LONE;
  return type ?? (inherited === undefined || (isBuilt && TOKEN_TYPES.includes(inherited)) ? 'Opaque' : inherited);
}

/** The API server checks these values too, and would quote them in its refusal. */
function checkValuesForType(payload: Payload): void {
  const { type = '' } = payload;
  const [key = ''] = keysForType(type);
  const isRegistry = REGISTRY_TYPES.includes(type);
  const entry = (isRegistry || type === SSH_AUTH) && payload.in(ANY_NAMESPACE).whole().entries.get(key);
  if (!entry) return;
  const text = bytesOf(entry, payload).toString();
  const why = text === '' ? 'is empty' : isRegistry && readLogins(key, text);
  const remedy = isRegistry
    ? 'mend the source, and pass each value in a template through json or basicauth'
    : 'mend the source';
  if (typeof why === 'string')
    throw new CannotCompose('InvalidContent', `a Secret of type ${type} cannot have a ${key} that ${why}; ${remedy}`);
}

/** The keys of a copy, as they are put together. */
class Draft {
  readonly entries = new Map<string, Entry>();
  readonly origins = new Map<string, string>();
  readonly slots: Slot[] = [];
  readonly present: Bundled[] = [];
  readonly retained: Bundled[] = [];
  private readonly takenFrom = new Map<string, ReadObject>();
  private readonly size = new OutputSize();

  constructor(private readonly type: string | undefined) {}

  *take({ object, payload }: Taken): Steps {
    for (const [key, given] of payload.entries) {
      const bytes = bytesOf(given, payload);
      const isSameKind = (payload.type === undefined) === (this.type === undefined);
      const [entry, first] = [isSameKind ? given : entryFor(bytes, this.type), this.takenFrom.get(key)];
      const before = this.entries.get(key);
      if (first && before && !bytesOf(before, { type: this.type }).equals(bytes))
        throw collision(first, object, `values for ${quote(key)}`);
      yield;
      if (first) continue;
      this.size.add(bytes.length);
      this.entries.set(key, entry);
      this.takenFrom.set(key, object);
      const origin = payload.origins.get(key);
      if (origin !== undefined) this.origins.set(key, origin);
    }
  }

  *build(entry: OutputEntry, objects: readonly ReadObject[], known: readonly Bundled[]): Steps {
    const { key, path } = entry;
    const first = this.takenFrom.get(key);
    const slotsBefore = this.slots.length;
    const bytes = yield* this.valueOf(entry, objects, known);
    const before = this.entries.get(key);
    if (first && before && (this.slots.length > slotsBefore || !bytesOf(before, { type: this.type }).equals(bytes))) {
      const message = `${describe(first.place)} has a key ${quote(key)}, and ${path} builds another value for it; exclude or rename one`;
      throw new CannotCompose('KeyCollision', message);
    }
    this.entries.set(key, entryFor(bytes, this.type));
  }

  private *valueOf(entry: OutputEntry, objects: readonly ReadObject[], known: readonly Bundled[]): Steps<Buffer> {
    const { key, path } = entry;
    if (entry.template) {
      const { bytes, slots } = yield* render(entry, objects, this.size);
      this.slots.push(...slots);
      return bytes;
    }
    let bytes: Buffer;
    if (entry.certificates) {
      const present = yield* collect(key, path, entry.certificates, objects, this.size);
      const isPresent = new Set(present.map(({ fingerprint }) => fingerprint));
      const retained = known.filter((each) => each.key === key && !isPresent.has(each.fingerprint));
      this.present.push(...present);
      this.retained.push(...retained);
      bytes = encodeBundle([...present, ...retained], entry.certificates);
    } else {
      const { from } = entry.dockerConfig;
      bytes = yield* mergeLogins(
        key,
        objects.filter(({ source }) => from.includes(source.as)),
        this.size,
      );
    }
    this.size.add(bytes.length);
    return bytes;
  }
}

function* build(intent: Intent, objects: readonly ReadObject[], known: readonly Bundled[]): Steps<Composition> {
  const { output, projection } = intent;
  const taken: Taken[] = [];
  for (const object of objects.filter(({ source }) => output.from.includes(source.as))) {
    taken.push(take(object, intent));
    yield;
  }
  const type = typeOf(output, taken);
  const [only] = taken;
  // Nothing is added to it, so a thousand CRs can share one payload.
  if (only && taken.length === 1 && output.data.length === 0 && type === only.payload.type)
    return { payload: only.payload, present: [], retained: [] };

  const draft = new Draft(type);
  for (const each of taken) yield* draft.take(each);
  for (const entry of output.data) yield* draft.build(entry, objects, known);
  const { entries, origins, slots, present, retained } = draft;
  const has = (key: string): boolean => entries.has(key);
  if (!satisfiesType(type, has))
    throw new CannotCompose(
      'KeyNotFound',
      `spec.output.type requires the key ${missingForType(type, has)}; no copy is changed until you add it`,
    );
  const missingKeys = (taken[0]?.payload.missingKeys ?? projection.include ?? []).filter((key) =>
    taken.every(({ object }) => !object.document.content.entries.has(key)),
  );
  const payload = new Payload(type, entries, origins, missingKeys, slots);
  checkValuesForType(payload);
  return { payload, present, retained };
}

/** All or nothing. `known` are the certificates that stay in their bundles even if no source has them. */
export function* compose(
  intent: Intent,
  objects: readonly ReadObject[],
  known: readonly Bundled[],
): Steps<Composition | Explanation> {
  try {
    return yield* build(intent, objects, known);
  } catch (error) {
    if (error instanceof CannotCompose) return { reason: error.reason, message: error.message };
    throw error;
  }
}
