import { expect } from 'chai';
import { cluster, kube } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import {
  allowanceFor,
  heavyAnnotations,
  largeResource,
  namedTargets,
  QUICK_CHANGES,
  times,
  tinyKeys,
  withHistory,
} from '../../support/hostile.ts';
import type { Ref } from '../../support/kube.ts';
import { copyIn, PRODUCT_NAMESPACE, secret, share } from '../../support/objects.ts';
import {
  caughtUp,
  establish,
  namespaces,
  readData,
  recordRequests,
  recordWrites,
  setData,
  unguarded,
  untilData,
  untilGone,
  untilReady,
  untilStatus,
} from '../../support/scenario.ts';
import { type Call, FOREVER, hold } from '../faults/proxy.ts';
import { createEach, neighbours, ONCE, stopSyncerAfterFailure } from './neighbours.ts';

const isDelivered = (resource: Ref, copy: Ref, value: string) => async () => {
  await untilReady(resource, ONCE);
  expect(await readData(copy)).to.deep.equal({ value });
};

function mostAtOnce(calls: Call[]) {
  const inFlightAt = (time: number) => calls.filter((each) => each.startedAt <= time && time < each.answeredAt!).length;
  return Math.max(...calls.map(({ startedAt }) => inFlightAt(startedAt)));
}

describe("one tenant's requests", () => {
  afterEach(stopSyncerAfterFailure);

  it('go by the time that passes, and not by how often a source with history changes', async () => {
    const { home, away, unharmedUntil, expectBystanderServed, expectPeace } = await neighbours();
    const { source, resource } = withHistory(home, away);
    await establish(source, resource);
    const hasLastValue = isDelivered(resource, copyIn(away, source), String(QUICK_CHANGES));

    const recorded = recordWrites();
    const startedAt = performance.now();
    const change = async () => {
      for (let count = 1; count <= QUICK_CHANGES; count++) await setData(source, { value: String(count) });
    };
    await Promise.all([change(), expectBystanderServed()]);
    await unharmedUntil(hasLastValue);
    const writes = recorded();
    const allowance = allowanceFor((performance.now() - startedAt) / 1000);

    const revisions = writes.filter(
      (each) => each.verb === 'create' && each.resource === 'secrets' && each.namespace === PRODUCT_NAMESPACE,
    );
    const statusWrites = writes.filter((each) => each.resource === 'sharedresources' && each.namespace === home);
    expect(revisions.length, 'revision Secrets').to.be.within(1, allowance.revisions);
    expect(statusWrites.length, 'status writes').to.be.within(1, allowance.statusWrites);
    await expectPeace(hasLastValue);
  });

  it("do not stop another's when they get 429 with a long Retry-After", async () => {
    const { home, away, proxy, restart, expectBystanderServed, expectPeace } = await neighbours({ proxied: true });
    const source = secret(home, 'token', { value: 'first' });
    const resource = share(source, [away]);
    await establish(source, resource);
    // Together, two namespaces may have every worker.
    const elsewhere = secret(away, 'other', { value: 'first' });
    const fanOuts = [source, elsewhere].map((each, index) => {
      const targets = Array.from({ length: 100 }, (_, count) => ({ namespace: away, name: `copy-${index}-${count}` }));
      return share(each, [], { targets }, 'many');
    });
    await kube.createAll(elsewhere, ...fanOuts);
    for (const each of fanOuts) await untilReady(each);

    const retryAfter = 60;
    proxy!.rule = ({ method, url }) =>
      method !== 'GET' && url.pathname.includes(`/${away}/secrets`) && { refuse: { code: 429, retryAfter } };
    await Promise.all([setData(source, { value: 'second' }), setData(elsewhere, { value: 'second' })]);
    await eventually(() => expect(proxy!.writes.filter(({ code }) => code === 429)).to.have.length.above(95));
    // Half of that wait, so a syncer that sits it out cannot pass.
    await expectBystanderServed((retryAfter / 2) * 1000);

    // A new process has not been told to wait, which saves the test the rest of that minute.
    proxy!.rule = undefined;
    await restart();
    await expectPeace(async () => {
      await isDelivered(resource, copyIn(away, source), 'second')();
      for (const each of fanOuts) await untilReady(each, ONCE);
    });
  });

  it('are few at a time if the copies have much metadata', async () => {
    const { home, away, proxy } = await neighbours({ proxied: true });
    const { source, resource } = heavyAnnotations(home, away, 30);
    await establish(source, resource);
    const writes = proxy!.writes.filter(({ url }) => url.pathname.endsWith(`/${away}/secrets`));
    expect(writes).to.have.length(30);
    expect(mostAtOnce(writes)).to.be.within(1, 4);
  });

  it('are few at a time if large objects lose only their markers', async () => {
    const { home, away, proxy, unharmedUntil } = await neighbours({ proxied: true });
    const source = secret(home, 'large', { value: 'x'.repeat(700_000) });
    const resource = share(source, [], { targets: namedTargets(away, 12) });
    await establish(source, resource);
    proxy!.calls.length = 0;
    await kube.delete(resource);
    await unharmedUntil(() => untilGone(resource, ONCE));
    const releases = proxy!.writes.filter(({ url }) => url.pathname.includes(`/${away}/secrets/`));
    expect(releases).to.have.length(12);
    expect(mostAtOnce(releases)).to.be.within(1, 3);
  });

  it("do not hold up another's new CR while a write of very many keys hangs", async () => {
    const { home, away, proxy } = await neighbours({ proxied: true });
    const [otherHome, otherAway] = await namespaces(2);
    const [{ source, grown, resource }] = tinyKeys(home, away, 1);
    await establish(source, resource);
    const hangs = ({ method, url }) => method === 'PUT' && url.pathname.includes(`/${away}/configmaps/`);
    proxy!.rule = (call) => hangs(call) && { delay: FOREVER };
    await kube.replace(grown);
    await eventually(() => expect(proxy!.calls.some(hangs)).to.equal(true));

    const theirs = secret(otherHome, 'token', { value: 'first' });
    await establish(theirs, share(theirs, [otherAway]));
    expect(proxy!.calls.filter(hangs)).to.have.length(1);
  });

  it('are lists at a restart, which still finds a copy that was edited meanwhile', async () => {
    const { home, away, start, expectPeace } = await neighbours();
    const source = secret(home, 'token', { value: 'first' });
    const targets = namedTargets(away, 200);
    const resource = share(source, [], { targets });
    await establish(source, resource);
    const edited = secret(away, targets[123].name);

    await cluster.syncer.stop();
    await setData(edited, { value: 'edited' }, unguarded());
    const [requests, writes] = [recordRequests(), recordWrites('secrets')];
    await start();
    await untilData(edited, { value: 'first' });
    await caughtUp();

    const reads = (verb: string) => requests().filter((each) => each.resource === 'secrets' && each.verb === verb);
    expect(reads('get').length, 'GETs of Secrets').to.be.below(20);
    expect(reads('list').length, 'pages of Secrets').to.be.within(1, 50);
    expect(writes().map(({ name }) => name)).to.deep.equal([edited.metadata.name]);
    await expectPeace(isDelivered(resource, edited, 'first'));
  });

  it("are a slow list of its CRs, which holds up another's update only if that would overwrite something", async () => {
    const { home, away, proxy, start, expectBystanderServed, expectPeace } = await neighbours({ proxied: true });
    const [elsewhere] = await namespaces(1);
    const theirs = secret(home, 'token', { value: 'theirs' });
    const sharing = share(theirs, [away]);
    await establish(theirs, sharing);
    await cluster.syncer.stop();
    await createEach(times(10, (serial) => largeResource(home, serial)));
    const mine = secret(elsewhere, 'token', { value: 'mine' });
    const overwriting = share(mine, [home], { conflictPolicy: 'overwrite' });
    await kube.createAll(mine, overwriting);

    // The last of the tenant's CRs never arrive, whether by the list of all namespaces or by that of its own.
    const { held: delay, release } = hold();
    proxy!.rule = ({ url, isWatch }) => {
      const after = Buffer.from(url.searchParams.get('continue') ?? '', 'base64').toString();
      return !isWatch && after.includes('large-8') && { delay };
    };
    const started = start();
    await expectBystanderServed();
    expect(await readData(theirs)).to.deep.equal({ value: 'theirs' });

    release();
    await started;
    await untilStatus(overwriting, ({ outOfSync }) => expect(outOfSync[0].reason).to.equal('TargetIsSource'));
    await setData(theirs, { value: 'next' });
    await untilData(copyIn(away, theirs), { value: 'next' });
    const later = share(theirs, [elsewhere], { targets: [{ namespace: away, name: 'later' }] }, 'later');
    await kube.create(later);
    await expectPeace(() => untilReady(later, ONCE));
  });
});
