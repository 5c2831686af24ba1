import { expect } from 'chai';
import { sharedResource } from '../../../src/shared/api/kinds/shared-resource.ts';
import { Processor } from '../../../src/shared/processor.ts';
import { CustomResourceCache } from '../../../src/syncer/cache/custom-resources.ts';
import { MemoryQuotas } from '../../../src/syncer/cache/memory-quotas.ts';
import { manySources, times } from '../../support/hostile.ts';
import { policyOf } from '../core/fixtures.ts';

describe('the size of a cached CR', () => {
  it('counts its parsed templates', async () => {
    const owner = { kind: 'SharedResource', namespace: 'home', name: 'app' };
    const spec = {
      source: { kind: 'ConfigMap', name: 'app' },
      targets: [{ namespace: 'a' }],
      output: { data: [{ key: 'out', template: '${source.v}'.repeat(900) }] },
    };
    const client: any = { get: async () => ({ metadata: { ...owner, uid: 'uid', resourceVersion: '1' }, spec }) };
    const cache = new CustomResourceCache(client, policyOf(), new MemoryQuotas(), new Processor(), () => {});
    await cache.readLive({ key: 'SharedResource/home/app', kind: sharedResource, owner });
    expect([...cache.all.values()][0].bytes).to.be.above(900 * 150);
  });
});

describe('CRs with more sources than their namespace has room for', () => {
  it('are known by their first source, until another CR makes room', async () => {
    const live = new Map(times(40, (serial) => manySources('home', serial)).map((each) => [each.metadata.name, each]));
    const stored = (object) =>
      object && { ...object, metadata: { ...object.metadata, uid: object.metadata.name, resourceVersion: '1' } };
    const client: any = { get: async (_, { name }) => stored(live.get(name)) };
    const cache = new CustomResourceCache(client, policyOf(), new MemoryQuotas(0), new Processor(), () => {});
    const keyOf = (name) => `SharedResource/home/${name}`;
    const read = (name) =>
      cache.readLive({
        key: keyOf(name),
        kind: sharedResource,
        owner: { kind: 'SharedResource', namespace: 'home', name },
      });
    const sourcesOf = (name) => cache.all.get(keyOf(name))!.sourceKeys.length;
    for (const name of live.keys()) await read(name);
    expect(['sources-0', 'sources-39'].map(sourcesOf)).to.deep.equal([32, 1]);

    live.delete('sources-0');
    await read('sources-0');
    await cache.load(keyOf('sources-39'));
    expect(sourcesOf('sources-39')).to.equal(32);
  });
});
