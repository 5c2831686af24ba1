// Objects that do harm by their number. The heap is small, so that the quotas are reached with fewer of them.
import { expect } from 'chai';
import { cluster, kube, metric, reconfigure } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { heapCap, namedTargets, sameTargets, smallForgery, times } from '../../support/hostile.ts';
import { conditionOf } from '../../support/invariants.ts';
import { refusalOf } from '../../support/kube.ts';
import { configMap, mirror, P, propagate, secret, share } from '../../support/objects.ts';
import {
  caughtUp,
  establish,
  namespaces,
  readData,
  setSpec,
  untilGone,
  untilReady,
  untilReason,
} from '../../support/scenario.ts';
import { createEach, neighbours, ONCE, stopSyncerAfterFailure } from './neighbours.ts';

const SMALL_HEAP = { patienceMs: 120_000, variables: heapCap(64) };

const exceededIn = (namespace: string) =>
  metric(cluster.syncer, `propagator_memory_quota_exceeded{object_namespace="${namespace}"}`);

describe('a bystander is served, and no process is harmed, beside', function () {
  this.timeout(300_000);
  afterEach(stopSyncerAfterFailure);

  it('more marked objects than fit, which are reported and taken up once there is room', async () => {
    const { home, away, start, unharmedUntil, expectBystanderServed } = await neighbours(SMALL_HEAP);
    const source = secret(home, 'token', { value: 'first' });
    const resource = share(source, [], { pulls: {}, suspend: true });
    await kube.createAll(source, resource);
    await cluster.syncer.stop();
    await createEach(times(4500, (serial) => smallForgery(away, serial, resource)));
    // Its name is longer than the others', so that it does not fit in the room that they leave.
    const metadata = { annotations: { [`${P}pull-from`]: `${home}/token` } };
    const stub = await kube.create(secret(away, 'stub'.padEnd(253, 'x'), {}, { metadata }));
    await start();

    await unharmedUntil(async () => expect(await exceededIn(away)).to.equal(1));
    await expectBystanderServed();

    await setSpec(resource, { suspend: false });
    await unharmedUntil(async () => expect(await exceededIn(away)).to.not.equal(1));
    await unharmedUntil(async () => {
      const managed = await kube.list(secret(away, ''), `?limit=2&labelSelector=${P}managed`);
      expect(managed.map((each) => each.metadata.name)).to.deep.equal([stub.metadata.name]);
    });
    expect(await readData(stub)).to.deep.equal({ value: 'first' });
  });

  it('many real copies in one namespace, which leave room for its stubs after a restart', async () => {
    const { home, away, restart, unharmedUntil } = await neighbours(SMALL_HEAP);
    const source = secret(home, 'token', { value: 'first' });
    await establish(source, share(source, [], { pulls: {} }));
    for (const serial of [0, 1, 2]) {
      const resource = share(
        source,
        [],
        { targets: namedTargets(away, 1000, `${serial}`.padEnd(240, 'x')) },
        `${serial}`.padEnd(240, 'x'),
      );
      await kube.create(resource);
      await unharmedUntil(() => untilReady(resource, ONCE));
    }
    await restart();
    const metadata = { annotations: { [`${P}pull-from`]: `${home}/token` } };
    const stubs = await kube.createAll(...times(400, (serial) => secret(away, `stub-${serial}`, {}, { metadata })));
    for (const stub of stubs)
      await unharmedUntil(async () => expect(await readData(stub)).to.deep.equal({ value: 'first' }));
  });

  it('more stubs than fit, among which a dropped copy is still deleted', async () => {
    const { home, away, unharmedUntil } = await neighbours(SMALL_HEAP);
    const source = secret(home, 'token', { value: 'first' });
    const resource = share(source, [], { targets: namedTargets(away, 4), deletionPolicy: 'delete' });
    await establish(source, resource);
    const metadata = { annotations: { [`${P}pull-from`]: `${home}/${'typo'.padEnd(250, 'x')}` } };
    await establish(secret(home, 'pulled'), share(secret(home, 'pulled'), [], { pulls: {} }));
    await createEach(times(2600, (serial) => secret(away, `stub-${serial}`, {}, { metadata })));
    await unharmedUntil(async () => expect(await exceededIn(away)).to.equal(1));
    await setSpec(resource, { targets: [{ namespace: away }] });
    for (const { name } of namedTargets(away, 4)) await untilGone(secret(away, name));
  });

  it("CRs that were refused, and that take no other tenant's room at a restart", async () => {
    const { home, away, restart, unharmedUntil } = await neighbours(SMALL_HEAP);
    const unreachable = (namespace: string, count: number, serial: number) =>
      share(secret(namespace, 'absent'), [], { targets: namedTargets('nowhere', count) }, `cr-${serial}`);
    const reasonsIn = async (namespace: string) =>
      (await kube.list(unreachable(namespace, 0, 0))).map((each) => conditionOf(each, 'Ready')?.reason);
    const expectServed = async () => expect(await reasonsIn(away)).to.deep.equal(times(16, () => 'SourceNotFound'));
    await createEach(times(16, (serial) => unreachable(away, 250, serial)));
    await unharmedUntil(expectServed);
    await createEach(times(6, (serial) => unreachable(home, 1000, serial)));
    await unharmedUntil(async () =>
      expect(await reasonsIn(home))
        .to.include('TooManyTargets')
        .and.not.include(undefined),
    );
    await restart();
    await caughtUp();
    await expectServed();
  });

  it('many CRs with the same thousand targets', async () => {
    const { home, away, expectPeace } = await neighbours(SMALL_HEAP);
    const resources = times(80, (serial) => sameTargets(home, away, serial));
    await createEach(resources);
    await expectPeace(async () => {
      const reasons = (await kube.list(resources[0])).map((each) => conditionOf(each, 'Ready')?.reason);
      expect(new Set(reasons)).to.have.all.keys('SourceNotFound', 'TooManyTargets');
    });
  });
});

describe('MAX_RESOURCES', () => {
  it('stops one namespace, by its CRs of all kinds, and no other', async () => {
    const [home, other] = await namespaces(2);
    await reconfigure('webhook', { MAX_RESOURCES: '1' });
    const source = secret(home, 'absent');
    const last = propagate(configMap(home, 'absent'), { no: 'match' });
    await createEach([
      ...times(98, (serial) => share(source, [other], {}, `cr-${serial}`)),
      mirror(secret(other, 'absent'), home),
    ]);
    await kube.create(last);

    const another = share(source, [other], {}, 'another');
    await eventually(async () =>
      expect(await refusalOf(kube.create(another, '?dryRun=All'))).to.include(
        `${home} has 100 CRs, and MAX_RESOURCES allows it 100`,
      ),
    );
    await setSpec(last, { suspend: true });
    const theirs = secret(other, 'token', { value: 'first' });
    await establish(theirs, share(theirs, [home]));
    await kube.delete(last);
    await eventually(() => kube.create(another));
    await untilReason(another, 'SourceNotFound');
  });
});
