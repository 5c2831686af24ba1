import { expect } from 'chai';
import { observeObject } from '../../../src/core/plan/observed.ts';
import { placeOf } from '../../../src/core/plan/verdict.ts';
import { OWNER } from '../../../src/shared/api/markers.ts';
import { Ledger } from '../../../src/syncer/cache/ledger.ts';

const US = 'SharedResource/home/app';
const place = placeOf('Secret', { namespace: 'a', name: 'app' });
const at = (version, owner?) => ({
  namespace: 'a',
  name: 'app',
  resourceVersion: String(version),
  annotations: owner && { [OWNER]: owner },
});
const version = (number, owner?) => observeObject({ metadata: at(number, owner) });

describe('the ledger', () => {
  let ledger: Ledger;
  let news;
  let wanted;
  beforeEach(() => {
    [news, wanted] = [[], true];
    ledger = new Ledger('system', {
      changed: (_key, _owners, by) => news.push(by ?? 'someone'),
      isWanted: () => wanted,
      ownerWithUid: () => undefined,
    });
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
