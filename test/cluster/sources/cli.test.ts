import { expect } from 'chai';
import { kube, whileDown } from '../../support/cluster.ts';
import { configMap, secret } from '../../support/objects.ts';
import { establish, namespaces, setData, setSpec, untilData, untilReady } from '../../support/scenario.ts';
import { outputOf, propagator, rowsOf } from '../cli/command.ts';
import { appIn, bundleOf, CA, composing, named, picked, picking, untilKnown } from './steps.ts';

async function manifests() {
  const [home, there] = await namespaces(2);
  const [login, root] = [secret(home, 'login', { password: 'one' }), configMap(home, 'root', { ca: CA.old }, picked())];
  const url = { key: 'url', template: '${db.password}@${namespace.name}' };
  const output = { kind: 'Secret', data: [url, ...bundleOf(['roots'], { retainSeconds: 3600 }).data] };
  const resource = composing(home, [named('db', login), picking('roots', 'ConfigMap', home)], output, [there]);
  return { home, there, login, root, resource };
}

/** While `old` is retained. */
async function inRotation() {
  const made = await manifests();
  const [, , live] = await kube.createAll(made.login, made.root, made.resource);
  await untilKnown(live, 1);
  await setData(made.root, { ca: CA.next });
  await untilKnown(live, 2);
  await untilReady(live);
  return made;
}

describe('the command, for a CR with several sources', () => {
  it('plans and validates one that is only in files', async () => {
    const { there, login, root, resource } = await manifests();
    const broken = { ...resource, spec: { ...resource.spec, sources: resource.spec.sources.slice(1) } };
    const [planned, refused] = await Promise.all([
      outputOf('plan -f -', { input: [login, root, resource] }),
      propagator('validate -f -', { input: [broken] }),
    ]);
    expect(rowsOf(planned)).to.deep.include([there, 'app', 'create', '1', '+ca.crt, +url']);
    expect(refused.code).to.equal(1);
    expect(refused.printed).to.include('spec.output.data[0].template: no source has the alias "db"');
  });

  it('plans with what is retained, and for an object that would come to match', async () => {
    const { home, there, resource } = await inRotation();
    const [same, added, lacking] = await Promise.all([
      outputOf('plan -f - --exit-code', { input: [resource] }),
      outputOf('plan -f -', { input: [configMap(home, 'more', { ca: CA.other }, picked())] }),
      propagator('plan -f - --replace', { input: [secret(home, 'login', { other: 'x' })] }),
    ]);
    expect(same).to.include('No changes: 1 in sync');
    expect(rowsOf(added)).to.deep.include([there, 'app', 'update', '1', '~ca.crt']);
    expect(lacking.printed).to.include('has no key "password"');
  });

  it('traces a copy to each source and back, and shows the status', async () => {
    const { home, there } = await inRotation();
    const [copy, source, status] = await Promise.all([
      outputOf(`trace secret/app -n ${there}`),
      outputOf(`trace cm/root -n ${home}`),
      outputOf(`status -n ${home}`),
    ]);
    expect(rowsOf(copy)).to.deep.include.members([
      ['Source:', `Secret ${home}/login, ConfigMap ${home}/root`],
      ['State:', 'Synced'],
    ]);
    expect(rowsOf(source)).to.deep.include([there, 'app', `SharedResource ${home}/app`, '2', 'Synced']);
    expect(rowsOf(status)).to.deep.include(['sharedresource/app', 'db, roots', '1/1', '2', 'Synced']);
  });

  it('does not call a rollout done while the syncer has yet to see a new match', async () => {
    const { home } = await inRotation();
    const line = `rollout status shres/app -n ${home}`;
    const early = await whileDown('syncer', async () => {
      await kube.create(configMap(home, 'more', { ca: CA.other }, picked()));
      return propagator(`${line} --timeout 1s`);
    });
    expect(early.code, early.printed).to.not.equal(0);
    expect(early.printed).to.match(/timed out|time is up|within/i);
    expect(await outputOf(line)).to.include('rolled out revision 3');
  });

  it('undoes the addition of a second source', async () => {
    const [home, there] = await namespaces(2);
    const [a, b] = [configMap(home, 'a', { a: '1' }), await kube.create(configMap(home, 'b', { b: '1' }))];
    const resource = composing(home, [named('a', a)], { from: ['a'] }, [there], { revisionHistoryLimit: 3 });
    await establish(a, resource);
    await setSpec(resource, { sources: [named('a', a), named('b', b)], output: { from: ['a', 'b'] } });
    await untilReady(resource);
    await outputOf(`rollout undo shres/app -n ${home}`);
    await untilData(appIn(there), { a: '1' });
  });
});
