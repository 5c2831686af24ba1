import { unique } from '../../support/scenario.ts';
import { ENDING_HOLDS, isHeld, LASTING_HOLDS } from './hold.ts';
import { Random } from './random.ts';
import { unmarked } from './rules.ts';
import { KEYS, Specs } from './specs.ts';
import { Stage } from './stage.ts';
import { type Data, filterKeys, partsOf, type Thing } from './thing.ts';
import { moved, respelled } from './values.ts';

/** Rounds after which a deleted namespace has usually gone, so that making it again costs no wait. */
const MOURNING_ROUNDS = 4;

/** One seed's worth of random steps, in namespaces of its own. */
export class Sequence {
  readonly stage: Stage;
  private readonly random: Random;
  private readonly specs: Specs;
  private readonly prefix = unique('model');
  private readonly deletedInRound = new Map<string, number>();
  private round = 0;

  constructor(
    readonly seed: number,
    private readonly hasColdStarts: boolean,
  ) {
    this.random = new Random(seed);
    this.specs = new Specs(this.random, this.prefix);
    this.stage = new Stage(this.specs.namespaces);
  }

  /** One step, or a burst with no rest in between. */
  async playRound() {
    if (this.round++ === 0) return this.open();
    for (let left = this.random.pick([1, 1, 2, 3, 5]); left > 0; left--) await this.randomStep()();
  }

  explain(error: Error) {
    const lines = [`MODEL_SEED=${this.seed} MODEL_SEQUENCES=1`, ...this.stage.story, `=> ${error.message}`];
    return `${this.prefix}: ${lines.join('\n  ').replaceAll(`${this.prefix}-`, '')}`;
  }

  private async open() {
    for (const name of this.specs.namespaces) {
      if (this.random.chance(88)) await this.stage.setNamespace(name, this.specs.space());
    }
    for (const step of ['createObject', 'createResource', 'createObject', 'createResource']) await this[step]();
  }

  private randomStep() {
    const weighted: [number, () => Promise<unknown> | undefined][] = [
      [4, () => this.createResource()],
      [8, () => this.editResource()],
      [2, () => this.deleteResource()],
      [4, () => this.createObject()],
      [5, () => this.editObject(this.sources)],
      [2, () => this.editObject(this.placesOf((thing) => !thing.owner))],
      [2, () => this.deleteObject(this.placesOf((thing) => !thing.owner))],
      [3, () => this.editObject(this.copies)],
      [3, () => this.editMetadata(this.sources)],
      [2, () => this.editMetadata(this.copies)],
      [3, () => this.moveKey(this.sources)],
      [2, () => this.moveKey(this.copies)],
      [1, () => this.deleteObject(this.copies)],
      [2, () => this.damageMarkers()],
      [7, () => this.holdStep()],
      [4, () => this.setNamespace()],
      [1, () => this.deleteNamespace()],
    ];
    return this.random.pick(weighted.flatMap(([weight, step]) => Array(weight).fill(step)));
  }

  private get sources() {
    return this.stage.model.liveWishes.map(({ source }) => source);
  }

  private get copies() {
    return this.placesOf((thing) => thing.owner !== undefined);
  }

  private placesOf(test: (thing: Thing) => boolean) {
    return [...this.stage.things].filter(([, thing]) => thing && test(thing)).map(([place]) => place);
  }

  private exists(namespace: string) {
    return this.stage.model.space(namespace) !== undefined;
  }

  private async createResource() {
    const { random, specs, stage } = this;
    const source = random.maybe(80, random.pick(this.placesOf((thing) => !thing.owner))) ?? specs.place();
    const resource = specs.resource(source);
    if (this.exists(resource.metadata.namespace!)) await stage.setResource(resource);
  }

  private async editResource() {
    const resource = this.random.pick([...this.stage.resources.values()]);
    if (resource) await this.stage.setResource(this.specs.edited(resource));
  }

  private async deleteResource(addresses = [...this.stage.resources.keys()]) {
    const address = this.random.pick(addresses);
    if (address) await this.stage.deleteResource(address);
  }

  /** In the place of whatever is there, and now and then with markers that name no CR. */
  private async createObject() {
    const { random, specs, stage } = this;
    const missingSource = random.pick(this.sources.filter((place) => !stage.things.get(place)));
    const place = random.maybe(70, missingSource) ?? specs.place();
    const { namespace } = partsOf(place);
    const forgery = random.maybe(5, { owner: `SharedResource/${namespace}/nobody`, source: `${namespace}/nothing` });
    const thing = { ...specs.thing(place), ...forgery };
    if (!this.exists(namespace)) return;
    await stage.change(place, () => undefined);
    await stage.change(place, (occupant) => occupant ?? thing);
  }

  private async editObject(places: string[]) {
    const { random } = this;
    const place = random.pick(places);
    if (!place) return;
    const [key, value] = [random.pick(KEYS), this.specs.value(place)];
    const shareWith = this.specs.trusted();
    const setKey = ({ data }: Thing) => ({ data: { ...data, [key]: value } });
    const dropKey = ({ data }: Thing) => ({ data: filterKeys(data, (each) => each !== key) });
    const rare = random.pick([{ shareWith }, { shareWith }, { immutable: true }]);
    const edit = random.pick([setKey, setKey, setKey, dropKey, dropKey, () => rare]);
    await this.stage.change(place, (thing) => thing && { ...thing, ...edit(thing) });
  }

  /** From data to binaryData or back, with the same bytes or the same spelling. */
  private async moveKey(places: string[]) {
    const place = this.random.pick(places.filter((each) => partsOf(each).kind === 'ConfigMap'));
    const cross = this.random.pick([moved, respelled]);
    const data = this.stage.things.get(place)?.data ?? {};
    const key = this.random.pick(Object.keys(data).filter((each) => cross(data[each]) !== data[each]));
    const move = (thing: Thing) => ({ ...thing, data: { ...thing.data, [key]: cross(thing.data[key]) } });
    if (key) await this.stage.change(place, (thing) => (thing && key in thing.data ? move(thing) : thing));
  }

  private async editMetadata(places: string[]) {
    const place = this.random.pick(places);
    const { field, key, value } = this.specs.metadataEdit();
    const edit = (map: Data) =>
      value === undefined ? filterKeys(map, (each) => each !== key) : { ...map, [key]: value };
    if (place) await this.stage.change(place, (thing) => thing && { ...thing, [field]: edit(thing[field]) });
  }

  private async deleteObject(places: string[]) {
    const place = this.random.pick(places);
    if (place) await this.stage.change(place, () => undefined);
  }

  private async damageMarkers() {
    const place = this.random.pick(this.copies);
    const lost = this.random.pick(['managed', 'owner', 'checksum', 'all'] as const);
    // A cold start finds copies by this label, so one that has lost it and is no longer a target stays unknown.
    if (lost === 'managed' && this.hasColdStarts) return;
    const damage = (thing: Thing) => (lost === 'all' ? unmarked(thing) : { ...thing, lost });
    const isWhole = (thing: Thing) => thing.owner && thing.written && !thing.lost;
    if (place) await this.stage.change(place, (thing) => (thing && isWhole(thing) ? damage(thing) : thing));
  }

  /** Mostly goes on with a copy that is held, since the other steps seldom meet one. */
  private holdStep() {
    const { random, stage } = this;
    const place = random.maybe(80, random.pick(this.placesOf(isHeld)));
    if (!place) return this.startHold();
    const { owner } = stage.things.get(place)!;
    const source = stage.model.liveWishes.find(({ address }) => address === owner)?.source;
    return random.pick([
      () => this.editObject([place]),
      () => this.editObject(source ? [source] : []),
      () => this.setHold(place, undefined),
      () => this.setHold(place, random.pick(ENDING_HOLDS)),
      () => this.deleteResource(source ? [owner!] : []),
    ])();
  }

  private async startHold() {
    const { random } = this;
    const place = random.pick(this.copies);
    if (!place) return;
    await this.setHold(place, random.pick(random.chance(75) ? LASTING_HOLDS : ENDING_HOLDS));
    if (random.chance(65)) await this.editObject([place]);
  }

  private setHold(place: string, hold: string | undefined) {
    return this.stage.change(place, (thing) => (thing?.owner ? { ...thing, hold } : thing));
  }

  private async setNamespace() {
    const name = this.random.pick(this.specs.namespaces);
    const dueInRound = (this.deletedInRound.get(name) ?? -MOURNING_ROUNDS) + MOURNING_ROUNDS;
    if (this.round >= dueInRound) await this.stage.setNamespace(name, this.specs.space());
  }

  /** Rarely, since each costs the API server a sweep over every kind. */
  private async deleteNamespace() {
    const name = this.random.pick(this.specs.namespaces);
    if (!this.exists(name) || this.deletedInRound.size > 0 || this.random.chance(50)) return;
    this.deletedInRound.set(name, this.round);
    await this.stage.deleteNamespace(name);
  }
}
