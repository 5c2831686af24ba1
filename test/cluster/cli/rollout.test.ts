import { expect } from 'chai';
import { kube, whileDown } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { configMap, copyIn, secret, share } from '../../support/objects.ts';
import {
  establish,
  namespaces,
  readData,
  setData,
  untilData,
  untilReady,
  untilReason,
} from '../../support/scenario.ts';
import { runPods, workload } from '../../support/workloads.ts';
import { CR_RESOURCES, jsonOf, outputOf, propagator, userWho } from './command.ts';

describe('propagator rollout', () => {
  it("status waits for the source's current version, though the CR still says Ready", async () => {
    const [home, ...targets] = await namespaces(3);
    const source = secret(home, 'db', { password: 'one' });
    const resource = share(source, targets, { strategy: { type: 'rolling', batchSize: 1, intervalSeconds: 1 } });
    await establish(source, resource);

    const { following } = await whileDown('syncer', async () => {
      await setData(source, { password: 'two' });
      const started = outputOf(`rollout status shres/db -n ${home}`);
      const { code, stdout } = await propagator(`rollout status shres/db -n ${home} --timeout 500ms`);
      expect(code).to.equal(1);
      expect(stdout).to.match(/timed out: .* not yet seen the source's current version\n$/);
      return { following: started };
    });
    expect(await following).to.match(/sharedresource\/db rolled out revision 2: 2 of 2 copies in sync\n$/);
    for (const ns of targets) expect(await readData(copyIn(ns, source))).to.deep.equal({ password: 'two' });
  });

  it('status fails on a halt and on a rollback', async () => {
    const failUnder = async (onFailure) => {
      const [home, target] = await namespaces(2);
      const source = configMap(home, 'app', { mode: 'good' });
      const strategy = { restartWorkloads: true, healthGate: { timeoutSeconds: 1, onFailure } };
      await establish(source, share(source, [target], { strategy }));
      runPods([target]);
      const deployment = await kube.create(workload('Deployment', target, 'web'));
      await eventually(async () => expect((await kube.get(deployment)).status.availableReplicas).to.equal(1));
      await setData(source, { mode: 'bad' });
      return propagator(`rollout status shres/app -n ${home} --timeout 1m`);
    };
    const [halted, rolledBack] = await Promise.all(['halt', 'rollback'].map(failUnder));
    expect([halted.code, rolledBack.code]).to.deep.equal([1, 1]);
    expect(halted.stdout).to.match(/failed: revision 2 failed the health gate at Deployment.* has stopped/);
    expect(rolledBack.stdout).to.match(/failed: .* back on revision 1/);
  });

  it('undo passes over revisions that never completed, and they do not push a good one out of the history', async () => {
    const [home, target] = await namespaces(2);
    const source = configMap(home, 'app', { mode: 'good' });
    const resource = share(source, [target], { strategy: { restartWorkloads: true, healthGate: { bakeSeconds: 0 } } });
    await establish(source, resource);
    runPods([target]);
    const deployment = await kube.create(workload('Deployment', target, 'web'));
    await eventually(async () => expect((await kube.get(deployment)).status.availableReplicas).to.equal(1));
    for (const mode of ['bad', 'bad again', 'fixed']) {
      await setData(source, { mode });
      await untilData(copyIn(target, source), { mode });
      if (mode !== 'fixed') await untilReason(resource, 'AwaitingWorkloads');
    }
    await untilReady(resource);

    const { items } = await jsonOf(`rollout history shres/app -n ${home}`);
    expect(items.map(({ revision, roles }) => [revision, ...roles])).to.deep.equal([
      [1],
      [3, 'incomplete'],
      [4, 'current', 'stable'],
    ]);
    expect(await outputOf(`rollout undo shres/app -n ${home}`)).to.include('pinned to revision 1');
    await untilData(copyIn(target, source), { mode: 'good' });
  });

  it('pauses, resumes, lists, undoes and unpins, without rights on the stored revisions', async () => {
    const [home, target] = await namespaces(2);
    const source = secret(home, 'db', { password: 'one' });
    const resource = share(source, [target], { revisionHistoryLimit: 5 });
    const copy = copyIn(target, source);
    await establish(source, resource);
    await setData(source, { password: 'two' });
    await untilReady(resource);
    const rollout = (words) => propagator(`-n ${home} rollout ${words} shres/db`);

    expect((await rollout('pause')).stdout).to.equal('sharedresource/db paused\n');
    expect((await propagator(`-n ${home} status`)).stdout).to.include('2 (suspended)');
    await setData(source, { password: 'three' });
    await eventually(async () => expect((await kube.get(resource)).status.rollout.revision).to.equal(3));
    const paused = await rollout('status --watch=false');
    expect(paused.code).to.equal(1);
    expect(paused.stdout).to.include('spec.suspend is set');
    await rollout('resume');
    await untilData(copy, { password: 'three' });
    await untilReady(resource);

    expect((await rollout('undo')).stdout).to.include('pinned to revision 2');
    await untilData(copy, { password: 'two' });
    await untilReady(resource);
    expect((await rollout('status')).stderr).to.include('changes of its source go nowhere');
    const env = await userWho(['get'], CR_RESOURCES, home);
    const [{ items }, unknown] = await Promise.all([
      jsonOf(`rollout history shres/db -n ${home}`, { env }),
      rollout('undo --to-revision 9'),
    ]);
    expect(items.map(({ revision, roles }) => [revision, ...roles])).to.deep.equal([
      [1],
      [2, 'current', 'stable', 'pinned'],
      [3],
    ]);
    expect(unknown).to.include({ code: 2, stderr: 'error: revision "9" is not stored; the stored ones are 1, 2, 3\n' });

    await rollout('undo --to-revision 1');
    await untilData(copy, { password: 'one' });
    await rollout('unpin');
    await untilData(copy, { password: 'three' });
  });
});
