import { expect } from 'chai';
import { observeObject } from '../../../src/core/plan/observed.ts';
import { placeOf } from '../../../src/core/plan/verdict.ts';
import { OWNER } from '../../../src/shared/api/markers.ts';
import { Compactor, isHeldWeakly } from '../../../src/syncer/cache/compact.ts';
import { Ledger } from '../../../src/syncer/cache/ledger.ts';
import { MemoryQuota } from '../../../src/syncer/cache/memory-quotas.ts';

const US = 'SharedResource/home/app';
const place = placeOf('Secret', { namespace: 'a', name: 'app' });
const at = (version, owner?) => ({
  namespace: 'a',
  name: 'app',
  resourceVersion: String(version),
  annotations: owner && { [OWNER]: owner },
});
const version = (number, owner?) => observeObject({ metadata: at(number, owner) });
const quotaOf = (guaranteed) => new MemoryQuota({ guaranteed, shared: 0, fraction: 1 });

describe('the ledger', () => {
  let ledger: Ledger;
  let news;
  let wanted;
  beforeEach(() => {
    [news, wanted] = [[], true];
    ledger = new Ledger(
      'system',
      {
        changed: (_key, _owners, by) => news.push(by ?? 'someone'),
        isWanted: () => wanted,
        ownerWithUid: () => undefined,
      },
      { entries: quotaOf(2000), contents: quotaOf(2000) },
    );
  });
  const holding = (observed) => {
    ledger.read(ledger.track(place), observed);
    news.length = 0;
    return observed;
  };

  it('keeps and tells nothing of an unrelated object', () => {
    ledger.event('Secret', at(5), true);
    expect(news).to.deep.equal([]);
    expect(ledger.track(place).version).to.equal(undefined);
  });

  it('leaves out a marked object while its namespace has no room, unless a CR asks about it', () => {
    wanted = false;
    const names = () => [...ledger.copiesOf(US)].map(({ namespace, name }) => `${namespace}/${name}`);
    const mark = (namespace, name, number) => ledger.event('Secret', { ...at(number, US), namespace, name }, true);
    mark('a', 'app', 1);
    mark('a', 'second', 2);
    mark('b', 'second', 3);
    expect(names()).to.deep.equal(['a/app', 'b/second']);
    ledger.track(placeOf('Secret', { namespace: 'a', name: 'target' }));
    mark('a', 'target', 4);
    ledger.event('Secret', at(5, US), false);
    mark('a', 'second', 6);
    expect(names()).to.deep.equal(['b/second', 'a/target', 'a/second']);
  });

  it('charges for a copy only while it is no target', () => {
    const second = placeOf('Secret', { namespace: 'a', name: 'second' });
    ledger.event('Secret', at(1, US), true);
    ledger.uncharge(place);
    ledger.event('Secret', { ...at(2, US), name: 'second' }, true);
    expect([...ledger.copiesOf(US)]).to.have.length(2);
    expect([second, place].map((each) => ledger.keepOutsideTargets(each, US))).to.deep.equal([true, false]);
    expect([...ledger.copiesOf(US)]).to.deep.equal([second]);
  });

  it('holds small objects like large ones while their namespace has no room', () => {
    const read = (name) => {
      const metadata = { ...at(1), name, annotations: { note: name.padEnd(800, 'x') } };
      const observed = new Compactor().compact(observeObject({ metadata }));
      ledger.read(ledger.track(placeOf('Secret', metadata)), observed);
      return isHeldWeakly(observed);
    };
    expect([read('app'), read('second')]).to.deep.equal([false, true]);
    ledger.distrust(place.key);
    expect(read('second')).to.equal(false);
  });

  it('keeps a stray apart from the copies until it names another CR, or is returned', () => {
    const counts = () => [US, `${US}@a`, `${US}-2`].map((owner) => [...ledger.copiesOf(owner)].length);
    ledger.event('Secret', at(1, US), true);
    ledger.setStray(place.key, US, true);
    ledger.event('Secret', at(2, US), true);
    holding(version(3, US));
    expect(counts()).to.deep.equal([0, 1, 0]);
    ledger.returnStrays(US);
    expect(counts()).to.deep.equal([1, 0, 0]);
    ledger.setStray(place.key, US, true);
    ledger.event('Secret', at(4, `${US}-2`), true);
    expect(counts()).to.deep.equal([0, 0, 1]);
  });

  it('drops a read that an event has overtaken', () => {
    const asked = ledger.track(place);
    ledger.event('Secret', at(10), true);
    ledger.read(asked, undefined);
    expect(ledger.objectAt(place.key)).to.equal(undefined);
  });

  it('ignores events that are not newer than what it has read, by number and not by text', () => {
    const observed = holding(version(10));
    for (const old of [9, 10]) ledger.event('Secret', at(old), true);
    expect(ledger.objectAt(place.key)).to.equal(observed);
    ledger.event('Secret', at(11), true);
    expect([ledger.objectAt(place.key), news]).to.deep.equal([undefined, ['someone']]);
  });

  it('takes an event that comes before the reply to our write for its echo, and a later one for news', async () => {
    const written = version(11, US);
    await ledger.write(place, holding(version(10, US)), US, async () => {
      ledger.event('Secret', at(11, US), true);
      return written;
    });
    expect([ledger.objectAt(place.key), news]).to.deep.equal([written, [US]]);

    await ledger.write(place, written, US, async () => {
      ledger.event('Secret', at(13, US), true);
      return version(12, US);
    });
    expect([ledger.objectAt(place.key), news]).to.deep.equal([undefined, [US, US, 'someone']]);
  });

  it('lets one of two rivals write, and none on a version that has been superseded', async () => {
    holding(undefined);
    const attempt = (seen) => ledger.write(place, seen, US, async () => version(11, US));
    expect(await Promise.all([attempt(undefined), attempt(undefined)])).to.deep.equal([true, false]);
    expect(await attempt(version(10))).to.equal(false);
  });

  it('tells a copy that someone deleted from one that we deleted', async () => {
    await ledger.write(place, holding(version(10, US)), US, async () => undefined);
    ledger.event('Secret', at(11, US), false);
    expect([ledger.objectAt(place.key), news]).to.deep.equal(['absent', [US]]);

    ledger.event('Secret', at(12, US), true);
    ledger.event('Secret', at(13, US), false);
    expect(ledger.objectAt(place.key)).to.equal('deleted');
    expect([...ledger.copiesOf(US)]).to.deep.equal([]);
  });

  it('after a gap, trusts only what is listed at the same version, even if versions have gone back', () => {
    const observed = holding(version(10, US));
    ledger.relisted('Secret', undefined, [{ metadata: at(10, US) }]);
    expect(ledger.objectAt(place.key)).to.equal(observed);
    ledger.relisted('Secret', undefined, [{ metadata: at(4, US) }]);
    expect(ledger.track(place)).to.include({ version: '4', observation: undefined });

    holding(version(4, US));
    ledger.relisted('Secret', undefined, []);
    expect([ledger.objectAt(place.key), news]).to.deep.equal([undefined, ['someone']]);
  });

  it('forgets an address that nobody wants any more', () => {
    holding(version(10));
    wanted = false;
    ledger.tidy(place.key);
    expect(ledger.track(place).version).to.equal(undefined);
  });
});
