import { expect } from 'chai';
import { afterTest, cluster, kube, logOf } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { hangWrites, refuseWrites } from '../../support/interference.ts';
import { conditionOf } from '../../support/invariants.ts';
import { refusalOf } from '../../support/kube.ts';
import { copyIn, mirror, namespace, P, SYNCER, secret, share } from '../../support/objects.ts';
import {
  caughtUp,
  establish,
  namespaces,
  reasonsOf,
  recordRequests,
  setData,
  setSpec,
  team,
  unique,
  untilData,
  untilReady,
  untilReason,
  untilStatus,
} from '../../support/scenario.ts';

describe('the reach of a CR', () => {
  let home;
  let source;
  beforeEach(async () => {
    [home] = await namespaces(1);
    source = secret(home, unique('db'), { a: '1' });
  });
  const holders = async () =>
    (await kube.list(secret('', ''), `?fieldSelector=metadata.name%3D${source.metadata.name}`))
      .map(({ metadata }) => metadata.namespace)
      .filter((name) => name !== home);

  it('is the union of names, globs and the selector, matched whole and each once', async () => {
    const stem = unique('x');
    const labels = { stem };
    const names = ['bar', 'foobarbaz', 'team-a', 'team-ab', 'labelled'].map((suffix) => `${stem}-${suffix}`);
    await kube.createAll(
      ...names.map((name) => namespace(name, { labels: /-(bar|labelled)$/.test(name) ? labels : {} })),
      namespace(`my-${stem}-team-a`),
    );
    await caughtUp();
    const live = await establish(
      source,
      share(source, [`${stem}-bar`, `${stem}-team-?`], { namespaceSelector: { matchLabels: labels } }),
    );
    expect(await holders()).to.have.members([`${stem}-bar`, `${stem}-team-a`, `${stem}-labelled`]);
    expect(live.status.targetCount).to.equal(3);
  });

  it("passes over excluded namespaces unless they are named, and always over Propagator's own", async () => {
    const [optedOut] = await namespaces(1, { labels: { [`${P}exclude`]: 'true' } });
    const resource = share(source, ['kube-*', 'propagator-*', `${optedOut}*`], { deletionPolicy: 'delete' });
    expect(conditionOf(await establish(source, resource), 'Ready').reason).to.equal('NoTargets');
    await setSpec(resource, { targets: [{ namespace: 'kube-public' }, { namespace: optedOut }] });
    await untilReady(resource);
    expect(await holders()).to.have.members(['kube-public', optedOut]);
  });

  it('converges in every order of source, CR and namespace', async () => {
    for (const order of ['scn', 'snc', 'csn', 'cns', 'nsc', 'ncs']) {
      const [own, there] = [secret(home, order, { a: '1' }), unique('late')];
      const objects = { s: own, c: share(own, [there]), n: namespace(there) };
      for (const [index, letter] of order.split('').entries()) {
        await kube.create(objects[letter]);
        if (letter === 'c' && index < 2) {
          const reason = order.indexOf('n') > index ? 'NamespaceNotFound' : 'SourceNotFound';
          await untilStatus(objects.c, (_, live) => expect(reasonsOf(live)).to.deep.equal({ [there]: reason }));
        }
      }
      await untilData(copyIn(there, own), { a: '1' });
    }
  });

  it('lets a namespace that holds a copy be deleted, and serves it when it returns', async () => {
    const [there] = await namespaces(1);
    const resource = share(source, [there]);
    await establish(source, resource);
    await kube.delete(namespace(there));
    await untilReason(resource, 'NamespaceTerminating');
    await untilReason(resource, 'NamespaceNotFound', 60_000);
    await kube.create(namespace(there));
    await untilData(copyIn(there, source), { a: '1' });
  });

  it("reports a failing target with the API server's reason, serves the others, and retries", async () => {
    const [failing, fine] = await namespaces(2);
    const resource = share(source, [failing, fine]);
    const lift = await refuseWrites(failing, 'CREATE');
    await kube.createAll(source, resource);
    const { status } = await untilReason(resource, 'Forbidden');
    expect(status.outOfSync[0].message).to.include('ValidatingAdmissionPolicy');
    expect(await holders()).to.deep.equal([fine]);
    await lift();
    await untilReady(resource);
  });

  it('does not wait for a target that is known to hang', async () => {
    const [hanging, fine] = await namespaces(2);
    const resource = share(source, [hanging, fine]);
    await hangWrites(hanging, 3);
    await kube.createAll(source, resource);
    await untilReason(resource, 'InternalError');

    // A pass that waited for it would see one more failure for each change.
    const failures = () => logOf(cluster.syncer).filter(({ object }) => object?.includes(hanging)).length;
    for (let round = 0; round < 8; round++) {
      await setData(source, { a: `round ${round}` });
      await untilData(copyIn(fine, source), { a: `round ${round}` });
    }
    expect(failures()).to.be.below(7);
  });

  it("keeps a Secret's values out of the status when another webhook's refusal quotes them", async () => {
    const [failing] = await namespaces(1);
    await refuseWrites(
      failing,
      'CREATE',
      `"it holds " + string(object.data.a) + " and " + object.metadata.annotations["${P}checksum"]`,
    );
    await kube.createAll(source, share(source, [failing]));
    const { status } = await untilReason(share(source, [failing]), 'Forbidden');
    expect(status.outOfSync[0].message).to.include('the reason is withheld').and.not.include('it holds');
  });

  it('stays within ALLOWED_NAMESPACES, with rights in those alone', async () => {
    const { labels, members } = await team(2);
    const [outside] = await namespaces(1);
    const allowed = [home, members[0]];
    await cluster.syncer.stop();
    afterTest(async () => {
      await cluster.installChart({});
      await cluster.syncer.restart();
    });
    await cluster.installChart({ allowedNamespaces: allowed });
    await eventually(() => refusalOf(kube.as(SYNCER).list(secret(outside, ''))));
    await cluster.syncer.start({ ALLOWED_NAMESPACES: allowed.join(',') });

    const requests = recordRequests();
    const resource = share(source, [outside], { namespaceSelector: { matchLabels: labels }, revisionHistoryLimit: 1 });
    const fromOutside = mirror(secret(outside, 'other'), home);
    await kube.createAll(source, resource, fromOutside);
    const live = await untilReason(resource, 'NamespaceNotAllowed');
    await untilReason(fromOutside, 'NamespaceNotAllowed');
    expect(live.status).to.include({ targetCount: 2, syncedCount: 1 });
    await setData(source, { a: '2' });
    await untilData(copyIn(members[0], source), { a: '2' });
    expect(await holders()).to.deep.equal([members[0]]);
    expect(requests().filter(({ code }) => code === 403)).to.deep.equal([]);
  });
});
