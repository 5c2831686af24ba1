// Holds a snapshot of the cluster against the model.
import { expect } from 'chai';
import { conditionOf } from '../../support/invariants.ts';
import type { Model } from './model.ts';
import { HELD, NO_TARGET, REPORTED, SYNCED, UNSPECIFIED } from './rules.ts';
import { type Address, canonical, looksOf, partsOf, type Thing } from './thing.ts';
import { reach, supplyOf, type Wish } from './wish.ts';

type Things = Map<Address, (Thing | undefined)[]>;

/** Throws unless nothing is left to do and every status is right. Returns what is in each place, and the reports. */
export function checkAtRest(model: Model, reals: Map<Address, any>) {
  const seen: Things = new Map(model.addresses.map((place) => [place, model.recognise(place, reals.get(place))]));
  const wishes = model.liveWishes.map((wish) => ({ ...wish, hasLostKey: stallsForKey(wish, seen, reals) }));
  const things: Things = new Map(model.addresses.map((place) => [place, settled(model, wishes, place, seen)]));
  for (const place of model.addresses) model.checkUndisturbed(place, reals.get(place));
  const reports = wishes.flatMap((wish) => checkStatus(model, wish, things, reals));
  return { things, reports };
}

/** A CR may stall for a key only if its spec lists that, the source lacks it, and a copy still has it. */
function stallsForKey({ address, source, include = [], renames }: Wish, seen: Things, reals: Map<Address, any>) {
  if (conditionOf(reals.get(address), 'Stalled')?.reason !== 'KeyNotFound') return false;
  const copies = [...seen.values()].flat().filter((thing) => (thing?.owner ?? thing?.releasedFrom) === address);
  const isLost = (key: string) =>
    !(key in (seen.get(source)![0]?.data ?? {})) && copies.some((copy) => (renames[key] ?? key) in copy!.data);
  expect(include.filter(isLost), `${address}: the keys that it stalls for`).to.not.deep.equal([]);
  return true;
}

function settled(model: Model, wishes: Wish[], place: Address, seen: Things) {
  const objections = (thing: Thing | undefined) => [
    ...model.abandonment(thing).map((next) => `its CR is gone, so it should be ${canonical(looksOf(next))}`),
    ...(thing?.owner && !wishes.some(({ address }) => address === thing.owner) ? ['its CR is gone'] : []),
    ...wishes.flatMap((wish) => {
      const { moves, reports } = model.ruling(wish, place, thing, seen.get(wish.source)![0]);
      return reports.length > 0
        ? []
        : `${wish.address} should make it ${moves.map(looksOf).map(canonical).join(' or ')}`;
    }),
  ];
  const things = seen.get(place)!;
  const content = things.filter((thing) => objections(thing).length === 0);
  if (content.length > 0) return content;
  throw new Error(`${place} is ${canonical(things[0])}\n  but ${objections(things[0]).join('\n  and ')}`);
}

function allows(report: string, reason: string | undefined) {
  if (reason === 'PendingRollout') return false;
  if (report === UNSPECIFIED) return true;
  if (reason === undefined) return report === SYNCED || report === NO_TARGET;
  return report === reason || (report === REPORTED && reason !== HELD);
}

function checkStatus(model: Model, wish: Wish, things: Things, reals: Map<Address, any>) {
  const resource = reals.get(wish.address);
  const { status } = resource;
  const about = (what: string) => `${wish.address}: ${what}, in ${canonical(status.outOfSync ?? [])}`;
  expect(status.observedGeneration, about('observedGeneration')).to.equal(resource.metadata.generation);

  const [source] = things.get(wish.source)!;
  const supply = supplyOf(wish, source);
  const found = supply !== 'SourceNotFound';
  expect(status.observedSourceVersion, about('observedSourceVersion')).to.equal(
    found ? reals.get(wish.source).metadata.resourceVersion : undefined,
  );

  const targets = model.addresses.flatMap((place) => {
    const { kind, namespace, name } = partsOf(place);
    if (kind !== partsOf(wish.source).kind) return [];
    const reason = status.outOfSync?.find((each) => each.namespace === namespace && each.name === name)?.reason;
    const reports = things.get(place)!.flatMap((thing) => model.ruling(wish, place, thing, source).reports);
    // Without content, the contract does not say which of two reasons a target gets.
    const agrees = reports.some((report) => allows(report, reason)) || (reason !== undefined && reason === supply);
    if (!agrees) throw new Error(about(`${place} should be "${reports.join('" or "')}"`));
    return reports.includes(NO_TARGET) ? [] : { reason, how: reach(wish, place, model.space(namespace)) };
  });
  const behind = targets.filter(({ reason }) => reason !== undefined);
  expect(status, about('counts')).to.include({
    targetCount: targets.length,
    syncedCount: targets.length - behind.length,
    outOfSyncCount: behind.length,
  });

  const ready = conditionOf(resource, 'Ready');
  const excused = behind.every(
    ({ reason, how }) => reason === HELD || (reason === 'ConflictPolicySkip' && how === 'picked'),
  );
  if (typeof supply === 'string') expect(ready, about('Ready')).to.include({ status: 'False', reason: supply });
  else expect(ready.status, about(`Ready (${ready.reason})`)).to.equal(excused ? 'True' : 'False');
  return targets.map(({ reason }) => reason ?? 'Synced');
}
