import { expect } from 'chai';
import { sizeOf } from '../../../src/shared/api/size.ts';
import { MemoryQuota, MemoryQuotas } from '../../../src/syncer/cache/memory-quotas.ts';
import { times } from '../../support/hostile.ts';

describe('a memory quota', () => {
  const fill = (quota: MemoryQuota, namespace: string) => {
    let count = 0;
    while (quota.claim(namespace, `${namespace}/${count}`, 1)) count++;
    return count;
  };
  const halving = () => new MemoryQuota({ guaranteed: 10, shared: 80, fraction: 1 / 2 });

  it('namespaces that take all they can, each leaves as much for the rest', () => {
    const quota = halving();
    expect(['a', 'b', 'c'].map((namespace) => fill(quota, namespace))).to.deep.equal([50, 30, 20]);
  });

  it('many namespaces within their guarantee, take nothing from a large one', () => {
    const quota = halving();
    for (let serial = 0; serial < 100; serial++) quota.claim(`small-${serial}`, `small-${serial}/0`, 10);
    expect(fill(quota, 'a')).to.equal(50);
  });

  it('a namespace whose room has shrunk, keeps and lowers its claims but raises none', () => {
    const quota = halving();
    quota.claim('a', 'a/0', 50);
    fill(quota, 'b');
    expect([50, 51, 49].map((amount) => quota.claim('a', 'a/0', amount))).to.deep.equal([true, false, true]);
  });

  it('a release, gives the room back once', () => {
    const quota = halving();
    quota.claim('a', 'a/0', 50);
    quota.release('a', 'a/0');
    quota.release('a', 'a/0');
    expect(fill(quota, 'b')).to.equal(50);
  });

  it('text beyond Latin-1, counts two bytes for each character', () =>
    expect(sizeOf({ note: '€'.padEnd(1000, 'x') }) - sizeOf({ note: 'é'.padEnd(1000, 'x') })).to.equal(1000));
});

describe("the quota of targets, with the chart's heap", () => {
  const targets = (count: number, target: (index: number) => object): any =>
    new Map(times(count, (index) => [`${index}`, target(index)]));
  const everywhere = (count: number) => targets(count, (index) => ({ namespace: `team-${index}` }));

  for (const [title, thousand] of [
    ['names in one namespace', targets(1000, () => ({ namespace: 'away' }))],
    [
      'namespaces without consent',
      targets(1000, (index) => ({ namespace: `${index}`, unreachable: 'ConsentMissing' })),
    ],
  ]) {
    it(`tenants whose CRs all have the same 1,000 ${title}, are stopped and leave room for a fan-out`, () => {
      const quota = new MemoryQuotas(256 * 1024 ** 2);
      for (const namespace of 'abcdefghij') {
        const granted = times(100, (serial) =>
          quota.claimTargets({ namespace, key: `${namespace}/${serial}` }, thousand, 0),
        );
        expect([granted[0], granted[99]]).to.deep.equal([true, false]);
      }
      expect(quota.claimTargets({ namespace: 'platform', key: 'platform/ca' }, everywhere(30_000), 0)).to.equal(true);
    });
  }

  it("others' stubs, take nothing of it", () => {
    const stubs = targets(70_000, () => ({ namespace: 'shop', pulled: true }));
    expect(new MemoryQuotas(256 * 1024 ** 2).claimTargets({ namespace: 'vault', key: 'db' }, stubs, 0)).to.equal(true);
  });

  it('one CR, may have 50,000 namespaces and leaves room for other tenants', () => {
    const quota = new MemoryQuotas(256 * 1024 ** 2);
    const claim = (namespace: string, count: number) =>
      quota.claimTargets({ namespace, key: namespace }, everywhere(count), 0);
    expect([claim('platform', 50_000), claim('a', 10_000), claim('b', 10_000)]).to.deep.equal([true, true, false]);
    quota.releaseTargets({ namespace: 'platform', key: 'platform' });
    expect(claim('b', 10_000)).to.equal(true);
  });
});
