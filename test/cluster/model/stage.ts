// Does what a user does, to the real cluster and to the model alike.
import { kube } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { pathOf, type Ref } from '../../support/kube.ts';
import { namespace, P } from '../../support/objects.ts';
import { unguarded, untilGone } from '../../support/scenario.ts';
import { holdValue } from './hold.ts';
import { Model } from './model.ts';
import { checkAtRest } from './rest.ts';
import { snapshot } from './snapshot.ts';
import { KINDS, NAMES } from './specs.ts';
import { type Address, addressOf, canonical, filterKeys, isMarker, looksOf, partsOf, type Thing } from './thing.ts';
import { fieldsFor } from './values.ts';
import { type Space, wishOf } from './wish.ts';

/** Long enough for the syncer to come through any fault. */
const PATIENCE_MS = 120_000;

function refTo(place: Address): Ref {
  const { kind, ...metadata } = partsOf(place);
  return { apiVersion: 'v1', kind, metadata };
}

/** The real object, changed to look like the thing. */
function dressed(real: any, thing: Thing) {
  const { data, type, immutable, shareWith, managed, owner, source, checksum, marked } = looksOf(thing)!;
  const [labels, annotations] = [real.metadata.labels, real.metadata.annotations].map((map) =>
    filterKeys(map, (key) => marked && isMarker(key)),
  );
  const metadata = {
    ...real.metadata,
    labels: { ...labels, ...thing.labels, [`${P}managed`]: managed },
    annotations: {
      ...annotations,
      ...thing.annotations,
      [`${P}share-with`]: shareWith,
      [`${P}owner`]: owner,
      [`${P}source`]: source,
      [`${P}hold`]: holdValue(thing.hold, annotations[`${P}hold`]),
      ...(!checksum && { [`${P}checksum`]: undefined }),
    },
  };
  return { ...real, metadata, type, immutable, ...fieldsFor(real.kind, data) };
}

/** Resolves to undefined if the API server refuses with one of these codes. */
const unless = (codes: number[], request: Promise<any>) =>
  request.catch((error) => {
    if (!codes.includes(error.reply?.code)) throw error;
  });

export class Stage {
  readonly model: Model;
  /** The CRs as the user last wrote them. */
  readonly resources = new Map<Address, Ref>();
  /** What was last seen or put in each place. */
  readonly things = new Map<Address, Thing | undefined>();
  readonly story: string[] = [];
  private readonly departing = new Set<Address>();

  constructor(namespaces: string[]) {
    this.model = new Model(
      KINDS.flatMap((kind) => namespaces.flatMap((each) => NAMES.map((name) => `${kind}/${each}/${name}`))),
    );
  }

  async setNamespace(name: string, space: NonNullable<Space>) {
    this.story.push(`namespace ${name}: ${canonical(space)}`);
    const manifest = namespace(name, { labels: space.labels, annotations: { [`${P}accept-from`]: space.acceptFrom } });
    if (this.model.space(name)) await kube.replace(manifest);
    else await eventually(() => kube.create(manifest), PATIENCE_MS);
    this.model.setSpace(name, space);
  }

  /** Empties it too, which the namespace controller would do only after five seconds. */
  async deleteNamespace(name: string) {
    this.story.push(`delete namespace ${name}`);
    await kube.delete(namespace(name));
    this.model.setSpace(name, undefined);
    const isInside = (address: Address) => partsOf(address).namespace === name;
    for (const address of [...this.resources.keys()].filter(isInside)) await this.deleteResource(address);
    for (const place of this.model.addresses.filter(isInside)) {
      // If the syncer gets in between, the object would be left to vanish at a time that the model does not know.
      do await this.change(place, () => undefined);
      while (await kube.get(refTo(place)));
    }
  }

  async setResource(resource: Ref) {
    const address = addressOf(resource);
    const exists = this.resources.has(address);
    if (this.departing.has(address)) await untilGone(resource, PATIENCE_MS);
    const patch = [{ op: 'replace', path: '/spec', value: resource.spec }];
    const { code, body } = await (exists
      ? kube.send('PATCH', pathOf(resource), patch, 'application/json-patch+json')
      : kube.send('POST', pathOf(resource, false), resource));
    // Fields that are drawn one by one need not go together.
    if (code >= 300 && exists && /the source itself|there is no target|duplicate/.test(body.message)) return;
    if (code >= 300) throw new Error(body.message);
    this.story.push(`${exists ? 'edit' : 'create'} ${address}: ${canonical(resource.spec)}`);
    this.resources.set(address, resource);
    this.departing.delete(address);
    this.model.setWish(wishOf(resource, body.metadata.uid));
  }

  async deleteResource(address: Address) {
    const resource = this.resources.get(address)!;
    this.story.push(`delete ${address}`);
    const reply = await unless([404], kube.delete(resource));
    this.resources.delete(address);
    this.departing.add(address);
    // A DELETE that has found no finalizer goes through even if one is added meanwhile, and then no policy is left.
    this.model.deleteWish(address, reply?.kind === 'Status');
  }

  /** Creates, edits or deletes, past the copy guard. Nothing happens if the syncer gets in between, or it is illegal. */
  async change(place: Address, edit: (thing: Thing | undefined) => Thing | undefined) {
    const real = await kube.get(refTo(place));
    const before = this.model.recognise(place, real);
    const after = before.map(edit);
    if (canonical(after[0]) === canonical(before[0])) return;
    const client = unguarded();
    const send = () => {
      if (!after[0]) return client.delete(real, { preconditions: { resourceVersion: real.metadata.resourceVersion } });
      return real ? client.replace(dressed(real, after[0])) : client.create(dressed(refTo(place), after[0]));
    };
    const reply = await unless([404, 409, 422], send());
    if (!reply) return;
    this.story.push(after[0] ? `${real ? 'edit' : 'create'} ${place}: ${canonical(after[0])}` : `delete ${place}`);
    this.things.set(place, after[0]);
    this.model.setThings(place, after, after[0] && reply);
  }

  /** Waits until the cluster agrees with the model. Returns the reason that each target then has. */
  async untilAtRest(timeoutMs: number) {
    const { things, reports, reals } = await eventually(async () => {
      const seen = await snapshot();
      const stuck = [...this.departing].find((address) => seen.has(address));
      if (stuck) throw new Error(`${stuck} was deleted, and is still there`);
      return { ...checkAtRest(this.model, seen), reals: seen };
    }, timeoutMs);
    this.model.rest(things, reals);
    this.departing.clear();
    for (const [place, [thing]] of things) this.things.set(place, thing);
    this.story.push('(at rest)');
    return reports;
  }

  async clear() {
    for (const resource of this.resources.values()) await unless([404], kube.delete(resource));
    for (const [place, thing] of this.things) if (thing) await unless([404], unguarded().delete(refTo(place)));
  }
}
