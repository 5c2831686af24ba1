// A tenant puts another tenant's markers on objects of its own. The proxy makes every request for those objects slow.
import { expect } from 'chai';
import { afterTest, cluster, kube } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { markersOf, namedTargets, times } from '../../support/hostile.ts';
import type { Ref } from '../../support/kube.ts';
import { copyIn, namespace, P, secret, share, sharedResource } from '../../support/objects.ts';
import {
  caughtUp,
  establish,
  namespaces,
  readData,
  setData,
  setLabels,
  setSpec,
  unique,
  untilData,
  untilGone,
  untilReady,
  untilStatus,
} from '../../support/scenario.ts';
import { hold } from '../faults/proxy.ts';
import { createEach, neighbours, ONCE, stopSyncerAfterFailure } from './neighbours.ts';

const untilReleased = (ref: Ref) =>
  eventually(async () => expect((await kube.get(ref)).metadata.annotations).to.have.property(`${P}released-from`));

async function victimAndForger(spec = {}) {
  const { home, away, proxy, start } = await neighbours({ proxied: true });
  const [forger] = await namespaces(1);
  const source = secret(home, 'token', { value: 'first' });
  const resource = share(source, [away], { deletionPolicy: 'delete', ...spec });
  await establish(source, resource);
  const { held, release } = hold();
  afterTest(() => release());
  const isForged = ({ url }) => url.pathname.startsWith(`/api/v1/namespaces/${forger}/`);
  proxy!.rule = (call) => isForged(call) && { delay: held };
  return {
    home,
    away,
    source,
    resource,
    start,
    release,
    proxy: proxy!,
    forged: (name: string, owner = resource) => secret(forger, name, { value: 'mine' }, { metadata: markersOf(owner) }),
    /** With every marker of a real copy, as if the CR had written it there. */
    perfect: async (name: string) => {
      const { metadata, data } = await kube.get(copyIn(away, source));
      const annotations = { ...metadata.annotations, [`${P}written-to`]: `${forger}/${name}` };
      return secret(forger, name, {}, { data, metadata: { labels: metadata.labels, annotations } });
    },
    untilHeld: () => eventually(() => expect(proxy!.calls.some(isForged)).to.equal(true)),
    expectServed: async () => {
      await setData(source, { value: 'second' });
      await untilData(copyIn(away, source), { value: 'second' });
      await untilReady(resource);
    },
  };
}

describe("objects with a CR's markers that the CR never wrote", () => {
  afterEach(stopSyncerAfterFailure);

  it('hold up none of its updates, and then fare as their markers say', async () => {
    const { forged, perfect, untilHeld, expectServed, release } = await victimAndForger();
    const [crude, exact] = await kube.createAll(forged('crude'), await perfect('token'));
    await untilHeld();
    await expectServed();
    release();
    await untilReleased(crude);
    expect(await readData(crude)).to.deep.equal({ value: 'mine' });
    await untilGone(exact);
  });

  it('are only released if a wait might have kept a copy from being deleted', async () => {
    const strategy = { waves: [{ name: 'late', namespaces: ['late-*'], requireApproval: true }] };
    const { resource, perfect, release } = await victimAndForger();
    release();
    await setSpec(resource, { strategy });
    await caughtUp();
    await untilReleased(await kube.create(await perfect('token')));
  });

  it('hold up no update after a restart', async () => {
    const { forged, untilHeld, expectServed, release, start } = await victimAndForger();
    await cluster.syncer.stop();
    const stray = await kube.create(forged('other'));
    await start();
    await untilHeld();
    await expectServed();
    release();
    await untilReleased(stray);
  });

  it('do not hold up its deletion', async () => {
    const { away, source, resource, forged, untilHeld, release } = await victimAndForger();
    const stray = await kube.create(forged('other'));
    await untilHeld();
    await kube.delete(resource);
    await untilGone(resource);
    await untilGone(copyIn(away, source));
    release();
    await untilReleased(stray);
  });

  it("take none of its namespace's turns by naming absent CRs there", async () => {
    const { home, forged, untilHeld, expectServed, release } = await victimAndForger();
    const strays = times(40, (serial) => forged(`other-${serial}`, sharedResource(home, `absent-${serial}`)));
    await createEach(strays);
    await untilHeld();
    await expectServed();
    release();
    for (const stray of strays) await untilReleased(stray);
  });

  it('wait while the CR is suspended', async () => {
    const { resource, forged, release } = await victimAndForger();
    release();
    await setSpec(resource, { suspend: true });
    await caughtUp();
    const stray = await kube.create(forged('other'));
    await caughtUp();
    expect((await kube.get(stray)).metadata.resourceVersion).to.equal(stray.metadata.resourceVersion);
    await setSpec(resource, { suspend: false });
    await untilReleased(stray);
  });

  it('are released under suspend too, where consent is missing', async () => {
    const { away, resource, forged, release } = await victimAndForger();
    release();
    await kube.patch(namespace(away), { metadata: { annotations: { [`${P}accept-from`]: '*' } } });
    await setSpec(resource, { authorization: 'consent', suspend: true });
    await caughtUp();
    await untilReleased(await kube.create(forged('other')));
  });

  it('are kept if their namespace is selected while they are being read', async () => {
    const labels = { [unique('team')]: 'yes' };
    const { resource, perfect, untilHeld, release, proxy } = await victimAndForger({
      namespaceSelector: { matchLabels: labels },
    });
    const stray = await kube.create(await perfect('token'));
    await untilHeld();
    proxy.rule = undefined;
    await setLabels(stray.metadata.namespace, labels);
    await untilStatus(resource, ({ syncedCount }) => expect(syncedCount).to.equal(2));
    release();
    await caughtUp();
    expect((await kube.get(stray)).metadata.uid).to.equal(stray.metadata.uid);
  });

  it('are replaced by a copy if their namespace is selected while they are being deleted', async () => {
    const labels = { [unique('team')]: 'yes' };
    const { resource, perfect, release, proxy } = await victimAndForger({ namespaceSelector: { matchLabels: labels } });
    release();
    const deletion = hold();
    afterTest(() => deletion.release());
    proxy.rule = ({ method }) => method === 'DELETE' && { delay: deletion.held };
    const stray = await kube.create(await perfect('token'));
    await eventually(() => expect(proxy.calls.map(({ method }) => method)).to.include('DELETE'));
    await setLabels(stray.metadata.namespace, labels);
    await untilStatus(resource, ({ syncedCount }) => expect(syncedCount).to.equal(2));
    deletion.release();
    await caughtUp();
    await untilData(stray, { value: 'first' });
  });

  it('become copies if the CR comes to want them', async () => {
    const { away, source, resource, perfect, untilHeld, release } = await victimAndForger();
    const stray = await kube.create(await perfect('token'));
    await untilHeld();
    await setSpec(resource, { targets: [{ namespace: away }, { namespace: stray.metadata.namespace }] });
    release();
    await untilReady(resource);
    await caughtUp();
    expect((await kube.get(stray)).metadata.uid).to.equal(stray.metadata.uid);
    await kube.delete(resource);
    await untilGone(copyIn(stray.metadata.namespace, source));
  });
});

describe("a CR's own copies outside its targets", () => {
  afterEach(stopSyncerAfterFailure);

  for (const [ending, end] of [
    ['the pause ends', (resource: Ref) => setSpec(resource, { strategy: { waves: null } })],
    ['the CR is deleted', (resource: Ref) => kube.delete(resource)],
  ] as const)
    it(`wait for their batch after a restart, however many a namespace has, and go when ${ending}`, async () => {
      const { home, away, restart } = await neighbours();
      const [late] = await namespaces(1);
      const source = secret(home, 'token', { value: 'first' });
      const named = (stem: string) => [away, late].flatMap((each) => namedTargets(each, 12, stem));
      const resource = share(source, [], { targets: named('old'), deletionPolicy: 'delete' });
      await establish(source, resource);
      const strategy = { waves: [{ name: 'first', namespaces: [away], pauseSeconds: 600 }] };
      await setSpec(resource, { targets: named('new'), strategy });
      await untilGone(secret(away, 'old-0011'));
      await untilStatus(resource, ({ rollout }) => expect(rollout.phase).to.equal('Paused'));
      await restart();
      await caughtUp();
      expect(await kube.list(secret(late, ''))).to.have.length(12);

      await end(resource);
      for (const { name } of namedTargets(late, 12, 'old')) await untilGone(secret(late, name));
    });

  it('stay in the status after a restart while they are terminating', async () => {
    const { home, away, restart } = await neighbours();
    const source = secret(home, 'token', { value: 'first' });
    const resource = share(source, [], {
      targets: [{ namespace: away }, { namespace: away, name: 'custom' }],
      deletionPolicy: 'delete',
    });
    await establish(source, resource);
    await kube.patch(secret(away, 'custom'), { metadata: { finalizers: ['example.com/keep'] } });
    await setSpec(resource, { targets: [{ namespace: away }] });
    const isReported = ({ outOfSync }) => expect(outOfSync?.[0].reason).to.equal('CopyTerminating');
    await untilStatus(resource, isReported);
    await restart();
    await caughtUp();
    await untilStatus(resource, isReported, ONCE);
  });

  it('stay filled if they are stubs that were restored during a pass', async () => {
    const { home, away, proxy, expectBystanderServed } = await neighbours({ proxied: true });
    const source = secret(home, 'token', { value: 'first' });
    const resource = share(source, [], { pulls: {} });
    await establish(source, resource);
    const stub = await kube.create(
      secret(away, 'stub', {}, { metadata: { annotations: { [`${P}pull-from`]: `${home}/token` } } }),
    );
    await untilData(stub, { value: 'first' });
    const {
      data,
      metadata: { labels, annotations },
    } = await kube.get(stub);
    await kube.delete(stub);
    await untilStatus(resource, ({ targetCount }) => expect(targetCount).to.equal(0));

    const { held, release } = hold();
    afterTest(() => release());
    const readsSource = ({ url }) => url.pathname.endsWith(`${home}/secrets/token`);
    proxy!.calls.length = 0;
    proxy!.rule = (call) => readsSource(call) && { delay: held };
    await kube.patch(source, { metadata: { labels: { touched: 'yes' } } });
    await eventually(() => expect(proxy!.calls.some(readsSource)).to.equal(true));
    const restored = await kube.create(secret(away, 'stub', {}, { data, metadata: { labels, annotations } }));
    await expectBystanderServed();
    release();
    await caughtUp();
    expect((await kube.get(stub)).metadata.resourceVersion).to.equal(restored.metadata.resourceVersion);
  });
});
