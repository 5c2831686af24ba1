// Objects that do harm by their number. The heap is small, so that the quotas are reached with fewer of them.
import { expect } from 'chai';
import { afterTest, cluster, kube, logOf, metric, reconfigure } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { evict } from '../../support/eviction.ts';
import { heapCap, namedTargets, sameTargets, smallForgery, times } from '../../support/hostile.ts';
import { conditionOf } from '../../support/invariants.ts';
import { refusalOf } from '../../support/kube.ts';
import { configMap, mirror, namespace, P, propagate, SYNCER, secret, share } from '../../support/objects.ts';
import {
  caughtUp,
  establish,
  namespaces,
  readData,
  setData,
  setSpec,
  unique,
  untilGone,
  untilReady,
  untilReason,
  untilStatus,
} from '../../support/scenario.ts';
import { untilLeading } from '../faults/replicas.ts';
import { createEach, neighbours, ONCE, stopSyncerAfterFailure } from './neighbours.ts';

const SMALL_HEAP = { patienceMs: 120_000, variables: heapCap(64) };

const exceededIn = (name: string) =>
  metric(cluster.syncer, `propagator_memory_quota_exceeded{object_namespace="${name}"}`);

const unreachable = (ns: string, count: number, serial: number) =>
  share(secret(ns, `absent-${serial}`), [], { targets: namedTargets('nowhere', count) });
const reasonsIn = async (ns: string) =>
  (await kube.list(unreachable(ns, 0, 0))).map((each) => conditionOf(each, 'Ready')?.reason);
const expectFull = async (ns: string) =>
  expect(await reasonsIn(ns))
    .to.include('TooManyTargets')
    .and.not.include(undefined);

describe('a bystander is served, and no process is harmed, beside', function () {
  this.timeout(300_000);
  afterEach(stopSyncerAfterFailure);

  it('more marked objects than fit, which are reported, hide no copy from a deletion, and are taken up once there is room', async () => {
    const { home, away, start, unharmedUntil, expectBystanderServed } = await neighbours(SMALL_HEAP);
    const source = secret(home, 'token', { value: 'first' });
    const resource = share(source, [], { pulls: {}, suspend: true });
    await kube.createAll(source, resource);
    const [pushed, copy] = [secret(home, 'pushed', { value: 'first' }), secret(away, 'pushed'.padEnd(253, 'x'))];
    const targets = [{ namespace: away, name: copy.metadata.name }];
    const deleted = share(pushed, [], { targets, deletionPolicy: 'delete' });
    await establish(pushed, deleted);
    await cluster.syncer.stop();
    await createEach(times(4500, (serial) => smallForgery(away, serial, resource)));
    // The stub and the copy have longer names than the others, so that they do not fit in the room that those leave.
    const metadata = { annotations: { [`${P}pull-from`]: `${home}/token` } };
    const stub = await kube.create(secret(away, 'stub'.padEnd(253, 'x'), {}, { metadata }));
    await kube.delete(deleted);
    await start();

    await unharmedUntil(async () => expect(await exceededIn(away)).to.equal(1));
    await expectBystanderServed();
    await untilGone(deleted);
    expect(await kube.get(copy), 'the copy of the deleted CR').to.equal(undefined);
    await untilStatus(resource, (_, live) =>
      expect(conditionOf(live, 'Degraded')).to.include({ status: 'True', reason: 'MemoryQuotaExceeded' }),
    );

    await setSpec(resource, { suspend: false });
    await unharmedUntil(async () => expect(await exceededIn(away)).to.not.equal(1));
    await unharmedUntil(async () => {
      const managed = await kube.list(secret(away, ''), `?limit=2&labelSelector=${P}managed`);
      expect(managed.map((each) => each.metadata.name)).to.deep.equal([stub.metadata.name]);
    });
    expect(await readData(stub)).to.deep.equal({ value: 'first' });
    await untilStatus(resource, (_, live) => expect(conditionOf(live, 'Degraded').status).to.equal('False'));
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
    const expectServed = async () => expect(await reasonsIn(away)).to.deep.equal(times(16, () => 'SourceNotFound'));
    await createEach(times(16, (serial) => unreachable(away, 250, serial)));
    await unharmedUntil(expectServed);
    await createEach(times(6, (serial) => unreachable(home, 1000, serial)));
    await unharmedUntil(() => expectFull(home));
    await restart();
    await caughtUp();
    await expectServed();
  });

  it("CRs that were made while the syncer was down, and that take no other tenant's room", async () => {
    const { home, away, start, unharmedUntil } = await neighbours(SMALL_HEAP);
    const [served] = await namespaces(1);
    afterTest(() => evict(kube, [served]));
    await createEach(times(75, (serial) => unreachable(served, 55, serial)));
    const expectServed = async () => expect(new Set(await reasonsIn(served))).to.have.all.keys('SourceNotFound');
    await unharmedUntil(expectServed);
    await cluster.syncer.stop();
    for (const ns of [home, away]) await createEach(times(5, (serial) => unreachable(ns, 1000, serial)));
    await start();
    for (const ns of [home, away]) await unharmedUntil(() => expectFull(ns));
    await caughtUp();
    await expectServed();
  });

  it('CRs that were deleted while the syncer stood by, and whose room is free once it leads again', async () => {
    const { home, proxy, unharmedUntil } = await neighbours({ ...SMALL_HEAP, proxied: true });
    await createEach(times(6, (serial) => unreachable(home, 1000, serial)));
    await unharmedUntil(() => expectFull(home));
    const endedTerms = () => logOf(cluster.syncer).filter(({ msg }) => msg?.endsWith('standing by')).length;
    const before = endedTerms();
    proxy!.rule = ({ isLease }) => isLease && { refuse: { code: 500 } };
    await eventually(() => expect(endedTerms()).to.be.above(before), 60_000);
    await evict(kube, [home]);
    proxy!.rule = () => false;
    await untilLeading({ child: cluster.syncer });
    await caughtUp();
    await untilReason(await kube.create(unreachable(home, 1000, 6)), 'SourceNotFound');
  });

  it('many CRs with the same thousand targets', async () => {
    const { home, away, expectPeace } = await neighbours(SMALL_HEAP);
    const resources = times(80, (serial) => sameTargets(home, away, serial));
    await createEach(resources);
    await expectPeace(async () => {
      expect(new Set(await reasonsIn(home))).to.have.all.keys('SourceNotFound', 'TooManyTargets');
    });
  });

  it('many CRs whose globs each match more than the syncer could serve', async () => {
    const { home, expectPeace } = await neighbours(SMALL_HEAP);
    const stem = unique('fleet');
    await kube.createAll(...times(30, (serial) => namespace(`${stem}-${serial}`)));
    await caughtUp();
    const resources = times(20, (serial) => sameTargets(home, `${stem}-*`, serial));
    await createEach(resources);
    await expectPeace(async () => {
      expect(new Set(await reasonsIn(home))).to.have.all.keys('TooManyTargets');
    });
  });
});

describe('a CR that has no room to grow', function () {
  this.timeout(300_000);
  afterEach(stopSyncerAfterFailure);

  it('keeps its copies current, also after a restart, and serves a new namespace once there is room', async () => {
    const { home, restart, unharmedUntil } = await neighbours(SMALL_HEAP);
    const stem = unique('fleet');
    const [older, newer] = [`${stem}-older`, `${stem}-newer`];
    await kube.create(namespace(older));
    await caughtUp();
    const source = secret(home, 'token', { value: 'first' });
    const resource = share(source, [], { targets: namedTargets(`${stem}-*`, 250), deletionPolicy: 'delete' });
    await establish(source, resource);
    const fillers = times(30, (serial) => unreachable(home, 200, serial));
    await createEach(fillers);
    await unharmedUntil(() => expectFull(home));

    const valuesIn = (name: string) =>
      Promise.all(['copy-0000', 'copy-0249'].map(async (copy) => (await readData(secret(name, copy)))?.value));
    const rotate = async (value: string, reached: string[]) => {
      await setData(source, { value });
      for (const name of reached)
        await unharmedUntil(async () => expect(await valuesIn(name), name).to.deep.equal([value, value]), 30_000);
    };
    await kube.create(namespace(newer));
    const live = await untilReason(resource, 'TargetQuotaExceeded');
    expect(conditionOf(live, 'Ready').message).to.include(`250 new targets in ${newer} `);
    expect(live.status).to.include({ targetCount: 250, overQuotaCount: 250 });
    await rotate('second', [older]);
    await cluster.syncer.stop();
    await kube.as(SYNCER).delete(secret(older, 'copy-0000'));
    await restart();
    await rotate('third', [older]);
    await caughtUp();
    expect(await valuesIn(newer)).to.deep.equal([undefined, undefined]);

    // As a restore would leave it. A target that waits has not been dropped.
    const { metadata } = await kube.get(secret(older, 'copy-0000'));
    const { labels, annotations } = metadata;
    const restored = secret(newer, 'copy-0000', { value: 'third' }, { metadata: { labels, annotations } });
    const { resourceVersion } = (await kube.as(SYNCER).create(restored)).metadata;
    await rotate('fourth', [older]);
    await caughtUp();
    expect((await kube.get(restored)).metadata.resourceVersion).to.equal(resourceVersion);
    const { outOfSync } = (await untilReason(resource, 'TargetQuotaExceeded')).status;
    expect(outOfSync.map((each) => [each.namespace, each.reason])).to.deep.equal([[newer, 'TargetQuotaExceeded']]);

    // An edit that moves copies to where there is no room must not remove them.
    const moved = [{ namespace: older, name: 'copy-0000' }, ...namedTargets(newer, 900)];
    await setSpec(resource, { targets: moved });
    await untilReason(resource, 'TooManyTargets');
    await caughtUp();
    expect(await valuesIn(older)).to.deep.equal(['fourth', 'fourth']);
    await setSpec(resource, { targets: resource.spec.targets });
    await untilReason(resource, 'TargetQuotaExceeded');

    for (const filler of fillers) await kube.delete(filler);
    for (const filler of fillers) await untilGone(filler);
    await kube.as(SYNCER).delete(restored);
    await rotate('fifth', [older, newer]);
    await untilReady(resource);
  });

  it('keeps its copies current when a named target becomes unreachable', async () => {
    const { home, away, unharmedUntil } = await neighbours(SMALL_HEAP);
    const [doomed, rival] = await namespaces(2);
    afterTest(() => evict(kube, [rival]));
    const source = secret(home, 'token', { value: 'first' });
    await establish(source, share(source, [away, doomed]));
    // The rival takes half of the rest, which leaves the first namespace with more than it could now claim.
    for (const ns of [home, rival]) {
      await createEach(times(10, (serial) => unreachable(ns, 500, serial)));
      await unharmedUntil(() => expectFull(ns));
    }
    await kube.delete(namespace(doomed));
    await caughtUp();
    await setData(source, { value: 'second' });
    await eventually(async () => expect(await readData(secret(away, 'token'))).to.deep.equal({ value: 'second' }));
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
