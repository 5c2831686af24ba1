import { expect } from 'chai';
import { kube } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { chartOf, HELM_VERSIONS, helm } from '../../support/helm.ts';
import { pathOf, refusalOf } from '../../support/kube.ts';
import { configMap, copyIn, P, secret, share } from '../../support/objects.ts';
import {
  caughtUp,
  establish,
  namespaces,
  readData,
  setData,
  untilData,
  untilGone,
  untilReady,
  untilReason,
} from '../../support/scenario.ts';

describe('an object that a deployment tool manages', () => {
  let home;
  let there;
  let source;
  let copy;
  beforeEach(async () => {
    [home, there] = await namespaces(2);
    source = secret(home, 'db', { password: 'real' });
    copy = copyIn(there, source);
  });

  for (const major of HELM_VERSIONS) {
    const install = (values, verb = 'install') =>
      helm(major, [verb, 'app', chartOf(secret(there, 'db', values, { type: 'Opaque' })), '-n', there, '--wait']);
    const uninstall = () => helm(major, ['uninstall', 'app', '-n', there, '--wait', '--timeout', '20s']);

    for (const [how, spec, kept] of [
      ['overwritten', { conflictPolicy: 'overwrite' }, () => ({})],
      ['merged into', { conflictPolicy: 'overwrite', syncPolicy: { mode: 'merge' } }, (own) => ({ own })],
    ] as any) {
      it(`is upgraded and uninstalled by Helm ${major} after we have ${how} it, and after a deletion`, async () => {
        await install({ password: 'placeholder', own: '1' });
        const resource = share(source, [there], spec);
        await establish(source, resource);
        for (const own of ['2', '3']) {
          if (own === '3') {
            await kube.delete(copy);
            await untilData(copy, { password: 'real' });
            await caughtUp();
          }
          await install({ password: `placeholder ${own}`, own }, 'upgrade');
          await untilData(copy, { password: 'real', ...kept(own) });
          await caughtUp();
        }
        await uninstall();
        await untilData(copy, { password: 'real' });
      });
    }

    it(`is filled under create: false, and Helm ${major} can uninstall it and install it again`, async () => {
      const resource = share(source, [there], { syncPolicy: { mode: 'merge', create: false } });
      await kube.createAll(source, resource);
      await untilReason(resource, 'TargetMissing');
      for (const round of [1, 2]) {
        await install({});
        await untilData(copy, { password: 'real' });
        await untilReady(resource);
        await uninstall();
        await untilReason(resource, 'TargetMissing');
        expect(await kube.get(copy), `round ${round}`).to.equal(undefined);
      }
    });
  }

  for (const [tool, metadata] of Object.entries({
    'Argo CD': { annotations: { 'argocd.argoproj.io/tracking-id': 'app:/Secret:x/db' } },
    Flux: { labels: { 'kustomize.toolkit.fluxcd.io/name': 'apps' } },
  })) {
    it(`may be edited and deleted with a warning if that is ${tool}, and a hold still needs its right`, async () => {
      await kube.create(secret(there, 'db', {}, { metadata }));
      await establish(source, share(source, [there], { conflictPolicy: 'overwrite' }));
      expect((await kube.get(copy)).metadata.annotations).to.include({ [`${P}also-managed-by`]: tool });
      const edit = await kube.send('PATCH', pathOf(copy), { data: { password: null } }, 'application/merge-patch+json');
      expect([edit.code, edit.warnings.join()]).to.deep.equal([
        200,
        `Propagator also writes this object, and may undo this change, for SharedResource ${home}/db`,
      ]);
      await untilData(copy, { password: 'real' });

      await kube.patch(copy, { immutable: true, data: { password: null } });
      await untilData(copy, { password: 'real' });

      const role = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'secrets' };
      const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { namespace: there, name: role.name } };
      await kube.createAll(
        { ...rbac, kind: 'Role', rules: [{ apiGroups: [''], resources: ['secrets'], verbs: ['*'] }] },
        { ...rbac, kind: 'RoleBinding', roleRef: role, subjects: [{ kind: 'User', name: 'tenant' }] },
      );
      const annotate = (name, value) =>
        kube.as('tenant').patch(copy, { metadata: { annotations: { [P + name]: value } } });
      await eventually(async () =>
        expect(await refusalOf(annotate('hold', 'indefinitely'))).to.include('only someone who may update'),
      );
      expect(await refusalOf(annotate('joined', 'true'))).to.include('labels and annotations');
      expect((await kube.send('DELETE', pathOf(copy))).warnings.join()).to.include('may bring it back');
    });
  }

  it('is not replaced for another type, which the tool could never change back', async () => {
    const login = secret(home, 'db', { password: 'real' }, { type: 'kubernetes.io/basic-auth' });
    const theirs = await kube.create(
      secret(there, 'db', {}, { metadata: { labels: { 'app.kubernetes.io/managed-by': 'Helm' } } }),
    );
    const resource = share(login, [there], { conflictPolicy: 'overwrite' });
    await kube.createAll(login, resource);
    await untilReason(resource, 'TargetImmutable');
    expect(await kube.get(copy)).to.deep.equal(theirs);
  });

  it("is not what a copy becomes by being given Helm's labels, also when its CR is made again", async () => {
    const settings = configMap(home, 'settings', { a: '1' });
    const [resource, ours] = [share(settings, [there]), copyIn(there, settings)];
    await establish(settings, resource);
    const helms = {
      labels: { 'app.kubernetes.io/managed-by': 'Helm' },
      annotations: { 'meta.helm.sh/release-name': 'app' },
    };
    await kube.patch(ours, { metadata: helms });
    await setData(settings, { a: '2' });
    await untilReady(resource);
    await kube.delete(resource);
    await untilGone(resource);
    await kube.create(resource);
    await untilReady(resource);
    expect(await refusalOf(setData(ours, { a: 'mine' }))).to.include('PROTECT_COPIES');
    expect(await readData(ours)).to.deep.equal({ a: '2' });
  });
});
