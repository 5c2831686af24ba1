// A tenant can make the syncer's first lists take minutes. Here the proxy holds them back instead.

import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { failedStatusOf } from '../../../src/core/index.ts';
import { afterTest, cluster, kube } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { largeResource, namedTargets, times } from '../../support/hostile.ts';
import { conditionOf } from '../../support/invariants.ts';
import { type Ref } from '../../support/kube.ts';
import { copyIn, namespace, secret, share } from '../../support/objects.ts';
import {
  caughtUp,
  establish,
  namespaces,
  readData,
  recordWrites,
  setData,
  setSpec,
  unguarded,
  untilData,
  untilGone,
  untilReady,
  untilStatus,
} from '../../support/scenario.ts';
import { type Call, hold, type Rule } from '../faults/proxy.ts';
import { createEach, neighbours, stopSyncerAfterFailure } from './neighbours.ts';

const listsResources = ({ method, url, isWatch }: Call) =>
  method === 'GET' && !isWatch && /\/(sharedresources|secretmirrors)$/.test(url.pathname);

/** `startSlowly` starts the syncer. Its lists of CRs are made at once, and arrive only when `finish` is called. */
async function slowLists() {
  const tenants = await neighbours({ proxied: true });
  const proxy = tenants.proxy!;
  const startSlowly = (otherwise: Rule = () => undefined) => {
    const { held, release } = hold();
    proxy.calls.length = 0;
    proxy.rule = (call) => (listsResources(call) ? { beforeReply: () => held } : otherwise(call));
    const started = tenants.start();
    const finish = async () => {
      release();
      await started;
      await caughtUp();
    };
    // After a failure the syncer is killed, and its start then fails too.
    const ended = started.catch(() => {});
    afterTest(() => (release(), ended));
    return finish;
  };
  return { ...tenants, proxy, startSlowly };
}

describe('while the first list of CRs is under way', () => {
  afterEach(stopSyncerAfterFailure);

  it('changes from before the start arrive, also in hundreds of targets', async () => {
    const { home, away, startSlowly } = await slowLists();
    const [few, many] = ['few', 'many'].map((name) => secret(home, name, { value: 'first' }));
    const targets = namedTargets(away, 150);
    await establish(few, share(few, [away]));
    await establish(many, share(many, [], { targets }));
    await cluster.syncer.stop();
    for (const source of [few, many]) await setData(source, { value: 'second' });

    const finish = startSlowly();
    await untilData(copyIn(away, few), { value: 'second' });
    for (const { name } of targets) await untilData(secret(away, name), { value: 'second' });
    await finish();
  });

  it('new and edited CRs are followed, and the older list then undoes nothing', async () => {
    const { home, away, startSlowly, expectBystanderServed } = await slowLists();
    const [paused, later] = ['paused', 'later'].map((name) => secret(home, name, { value: 'first' }));
    const [pausing, newer] = [share(paused, [away]), share(later, [away])];
    await establish(paused, pausing);
    await cluster.syncer.stop();

    const finish = startSlowly();
    await expectBystanderServed();
    await setSpec(pausing, { suspend: true });
    // The CRs of one namespace are read in order, so the suspension is known once this CR is served.
    await kube.createAll(later, newer);
    await untilReady(newer);
    await setData(copyIn(away, paused), { value: 'edited' }, unguarded());

    const writes = recordWrites('secrets');
    await finish();
    expect(writes()).to.deep.equal([]);
    expect(await readData(copyIn(away, paused))).to.deep.equal({ value: 'edited' });
  });

  it('a CR whose edit cannot be read is not served, not even from the older list', async () => {
    const { home, away, startSlowly } = await slowLists();
    const [paused, later] = ['paused', 'later'].map((name) => secret(home, name, { value: 'first' }));
    const pausing = share(paused, [away]);
    await establish(paused, pausing);
    await cluster.syncer.stop();
    await setData(paused, { value: 'second' });

    let isReadable = true;
    const finish = startSlowly(
      ({ url }) => !isReadable && url.pathname.endsWith('/sharedresources/paused') && { refuse: { code: 500 } },
    );
    await untilData(copyIn(away, paused), { value: 'second' });
    const { metadata } = await kube.get(paused);
    await eventually(async () =>
      expect((await kube.get(pausing)).status.observedSourceVersion).to.equal(metadata.resourceVersion),
    );
    isReadable = false;
    await setSpec(pausing, { suspend: true });
    await establish(later, share(later, [away]));

    await setData(copyIn(away, paused), { value: 'edited' }, unguarded());
    await setData(later, { value: 'second' });
    await untilData(copyIn(away, later), { value: 'second' });
    expect(await readData(copyIn(away, paused))).to.deep.equal({ value: 'edited' });

    await finish();
    expect(await readData(copyIn(away, paused))).to.deep.equal({ value: 'edited' });
  });

  it('a CR is suspended, and the versions that the watch replays after the list undo nothing', async () => {
    const { home, away, startSlowly } = await slowLists();
    const source = secret(home, 'paused', { value: 'first' });
    const [pausing, large] = [share(source, [away]), largeResource(away, 1)];
    await kube.create(large);
    await establish(source, pausing);
    await cluster.syncer.stop();
    await setData(source, { value: 'second' });

    let readMs = 0;
    const finish = startSlowly(
      ({ url }) => url.pathname.endsWith('/sharedresources/paused') && { delay: sleep(readMs) },
    );
    await untilData(copyIn(away, source), { value: 'second' });
    const annotate = (resource: Ref, note: number) =>
      kube.patch(resource, { metadata: { annotations: { note: `${note}` } } });
    // In the replay, large events come between an old version of the CR and its suspension.
    await annotate(pausing, 0);
    for (let note = 0; note < 12; note++) await annotate(large, note);
    await setSpec(pausing, { suspend: true });
    const later = secret(home, 'later', { value: 'first' });
    await establish(later, share(later, [away]));
    await setData(copyIn(away, source), { value: 'edited' }, unguarded());

    // The old version then arrives while the CR is being read.
    readMs = 150;
    await finish();
    expect(await readData(copyIn(away, source))).to.deep.equal({ value: 'edited' });
  });

  for (const joining of [0, 1]) {
    it(`a CR that has lost a target and gained ${joining} is served, and is Progressing until it can find that copy`, async () => {
      const { home, startSlowly } = await slowLists();
      const labels = { [home]: 'yes' };
      const [kept, dropped] = await namespaces(2, { labels });
      const source = secret(home, 'selected', { value: 'first' });
      const resource = share(source, [], { namespaceSelector: { matchLabels: labels }, deletionPolicy: 'delete' });
      await establish(source, resource);
      await cluster.syncer.stop();
      await kube.patch(namespace(dropped), { metadata: { labels: { [home]: null } } });
      await namespaces(joining, { labels });
      await setData(source, { value: 'second' });

      const finish = startSlowly();
      await untilData(copyIn(kept, source), { value: 'second' });
      const { metadata } = await kube.get(source);
      const live = await untilStatus(resource, ({ observedSourceVersion, outOfSyncCount }) =>
        expect([observedSourceVersion, outOfSyncCount]).to.deep.equal([metadata.resourceVersion, 0]),
      );
      expect(conditionOf(live, 'Progressing').status).to.equal('True');
      await finish();
      await untilGone(copyIn(dropped, source));
      await untilStatus(resource, (_, after) => expect(conditionOf(after, 'Progressing').status).to.equal('False'));
    });
  }

  it('a CR whose edit was only ever refused keeps the copy that must wait for an approval', async () => {
    const { home, away, startSlowly } = await slowLists();
    const [prod, instead] = await namespaces(2);
    const [source, later] = ['a-approved', 'later'].map((name) => secret(home, name, { value: 'first' }));
    const resource = share(source, [away, prod], { deletionPolicy: 'delete' });
    await establish(source, resource);
    await setSpec(resource, { strategy: { waves: [{ name: 'prod', namespaces: [prod], requireApproval: true }] } });
    await untilReady(resource);
    await caughtUp();
    await cluster.syncer.stop();
    const object = await setSpec(resource, { targets: [{ namespace: away }, { namespace: instead }] });
    const status = failedStatusOf(
      { object } as any,
      { reason: 'SyncFailed', message: 'failed' },
      object.status,
      Date.now(),
    );
    await kube.patch(resource, { status }, '/status');

    const finish = startSlowly();
    await establish(later, share(later, [away]));
    await finish();
    await untilStatus(resource, (_, live) => expect(conditionOf(live, 'Degraded').reason).to.equal('AwaitingApproval'));
    expect(await readData(copyIn(prod, source))).to.deep.equal({ value: 'first' });
  });

  it('a CR with the same targets, of which one was skipped, writes no status', async () => {
    const { home, away, startSlowly } = await slowLists();
    const [source, later] = ['a-skipping', 'later'].map((name) => secret(home, name, { value: 'first' }));
    await kube.create(secret(away, 'taken'));
    const resource = share(source, [], { targets: [{ namespace: away }, { namespace: away, name: 'taken' }] });
    await kube.createAll(source, resource);
    await untilStatus(resource, ({ syncedCount }) => expect(syncedCount).to.equal(1));
    await caughtUp();
    await cluster.syncer.stop();
    const { metadata } = await kube.get(resource);

    const finish = startSlowly();
    await establish(later, share(later, [away]));
    await finish();
    expect((await kube.get(resource)).metadata.resourceVersion).to.equal(metadata.resourceVersion);
  });

  it("a new CR's source is protected, although the older list lacks that CR", async () => {
    const { home, away, startSlowly, expectBystanderServed } = await slowLists();
    const [mine, theirs] = [secret(home, 'db', { value: 'mine' }), secret(away, 'db', { value: 'theirs' })];
    await cluster.syncer.stop();

    const replays = ({ url, isWatch }: Call) =>
      isWatch && url.pathname.endsWith('/sharedresources') && url.searchParams.get('resourceVersion') !== '0';
    const { held: delay, release: replay } = hold();
    afterTest(() => replay());
    const overwriting = share(mine, [away], { conflictPolicy: 'overwrite' });
    await kube.create(overwriting);
    const finish = startSlowly((call) => replays(call) && { delay });
    await expectBystanderServed();
    const reading = share(theirs, [], { targets: [{ namespace: home, name: 'other' }], suspend: true });
    await kube.createAll(theirs, reading);
    await untilStatus(reading, ({ observedGeneration }) => expect(observedGeneration).to.equal(1));
    await kube.create(mine);

    const finished = finish();
    await untilStatus(overwriting, ({ outOfSync }) => expect(outOfSync[0].reason).to.equal('TargetIsSource'));
    replay();
    await finished;
    expect(await readData(theirs)).to.deep.equal({ value: 'theirs' });
  });

  it('a watch of names that was cut starts again from the whole cache', async () => {
    const { proxy, startSlowly, expectBystanderServed } = await slowLists();
    await cluster.syncer.stop();
    const finish = startSlowly();
    await expectBystanderServed();
    const versions = () =>
      proxy.calls
        .filter(({ url, isWatch }) => isWatch && url.pathname.endsWith('/sharedresources'))
        .map(({ url }) => url.searchParams.get('resourceVersion'));
    proxy.cutWatches();
    await eventually(() => expect(versions()).to.have.length.above(1));
    expect(new Set(versions())).to.have.all.keys('0');
    await finish();
  });

  it('a CR whose first read fails is read again', async () => {
    const { proxy, startSlowly, expectBystanderServed } = await slowLists();
    await cluster.syncer.stop();
    const readsQuiet = ({ url }: Call) => url.pathname.endsWith('/sharedresources/quiet');
    const finish = startSlowly((call) => call === proxy.calls.find(readsQuiet) && { refuse: { code: 500 } });
    await expectBystanderServed();
    await finish();
  });

  it('a CR is no longer served once its namespace is left out of the watch for being large', async () => {
    const { home, away, proxy, startSlowly, expectBystanderServed } = await slowLists();
    const source = secret(home, 'token', { value: 'first' });
    const resource = share(source, [away]);
    await establish(source, resource);
    await cluster.syncer.stop();
    await setData(source, { value: 'second' });

    const finish = startSlowly();
    await untilData(copyIn(away, source), { value: 'second' });
    await createEach(times(8, (serial) => largeResource(home, serial)));
    const leavesOutHome = ({ url, isWatch }: Call) => isWatch && url.searchParams.get('fieldSelector')?.includes(home);
    await eventually(() => expect(proxy.calls.some(leavesOutHome)).to.equal(true));
    await setSpec(resource, { suspend: true });
    await setData(copyIn(away, source), { value: 'edited' }, unguarded());
    await expectBystanderServed();

    await finish();
    expect(await readData(copyIn(away, source))).to.deep.equal({ value: 'edited' });
  });
});

describe('while the lists after lost watches are under way', () => {
  afterEach(stopSyncerAfterFailure);

  it('changes from the gap and from later arrive, and new and edited CRs are followed', async () => {
    const { home, away, proxy, expectBystanderServed } = await slowLists();
    const [missed, paused, later] = ['missed', 'paused', 'later'].map((name) => secret(home, name, { value: 'first' }));
    const pausing = share(paused, [away]);
    await establish(missed, share(missed, [away]));
    await establish(paused, pausing);
    proxy.silenceWatches();
    await setData(missed, { value: 'second' });

    const { held, release } = hold();
    afterTest(() => release());
    const expired = new Set<string>();
    proxy.rule = (call) => {
      const { pathname, searchParams } = call.url;
      if (call.isWatch) return !expired.has(pathname) && expired.add(pathname) && { refuse: { code: 410 } };
      return (listsResources(call) || searchParams.has('labelSelector')) && { beforeReply: () => held };
    };
    proxy.dropConnections();

    await untilData(copyIn(away, missed), { value: 'second' });
    await expectBystanderServed();
    await setSpec(pausing, { suspend: true });
    await establish(later, share(later, [away]));
    await setData(copyIn(away, paused), { value: 'edited' }, unguarded());

    const writes = recordWrites('secrets');
    release();
    await eventually(() => expect(proxy.calls.filter(({ answeredAt }) => !answeredAt)).to.deep.equal([]));
    await caughtUp();
    expect(writes()).to.deep.equal([]);
    await expectBystanderServed();
  });
});
