// What colleagues do to a canary that is in trouble. None of it is proof.
import { expect } from 'chai';
import { kube } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { setData, setSpec, untilReady, untilReason, untilStatus } from '../../support/scenario.ts';
import { podsOf, setReadiness, workload } from '../../support/workloads.ts';
import { AN_HOUR, guardedRollout, SHORT, untilRestarted, untilRolledOut } from '../sync/guarded-rollout.ts';

const untilStep = (resource, step) =>
  untilStatus(resource, ({ rollout }) => expect(rollout.restarts?.[0].step).to.equal(step));

const setPodSpec = (app, spec) => setSpec(app, { template: { spec } });

/** Waits for such a pod, and reports it ready whatever it has read. */
async function makeReady(app, isMeant) {
  const pod = await eventually(async () => {
    const found = (await podsOf(app)).find(isMeant);
    expect(found, 'pod').to.not.equal(undefined);
    return found;
  });
  const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime: new Date().toISOString() }];
  return kube.patch(pod, { status: { phase: 'Running', conditions } }, '/status');
}

async function relapsedInPause({ wasDown }) {
  const rollout = await guardedRollout({ size: 2 });
  const { source, resource, apps } = rollout;
  await rollout.setPause(AN_HOUR);
  if (wasDown) await setReadiness(apps[1], false);
  await setData(source, { v: 'next' });
  await untilStep(resource, 'Passed');
  await untilReason(resource, 'PausedBetweenWaves');
  await setReadiness(apps[1], false);
  await untilStep(resource, 'Relapsed');
  await rollout.setPause(0);
  return rollout;
}

describe('a canary that has passed, and then relapses', () => {
  it('fails the gate if its Deployment is paused', async () => {
    const { apps, versions, untilPhase } = await relapsedInPause({ wasDown: false });
    await setSpec(apps[1], { paused: true });
    await untilPhase('RolledBack', 2);
    expect(await versions()).to.deep.equal(['good', 'good']);
  });

  it('proves nothing any more, also if it had no ready pod before', async () => {
    const { resource, versions, setTimeoutSeconds } = await relapsedInPause({ wasDown: true });
    await setTimeoutSeconds(SHORT);
    await untilReason(resource, 'NoEvidence');
    expect(await versions()).to.deep.equal(['good', 'next']);
  });
});

describe('a canary that cannot read the changed key', () => {
  it('proves nothing once `env` overrides the key', async () => {
    const { resource, apps, canary, kubelet, versions, pushBadValue } = await guardedRollout({ size: 2 });
    await pushBadValue();
    kubelet.pausedIn = [canary];
    const [envFrom, env] = [[{ configMapRef: { name: 'app' } }], [{ name: 'v', value: 'good' }]];
    await setPodSpec(apps[1], { containers: [{ name: 'app', image: 'app', envFrom, env }] });
    await makeReady(apps[1], ({ spec }) => spec.containers[0].env);
    await untilReason(resource, 'NoEvidence');
    expect(await versions()).to.deep.equal(['good', 'bad']);
  });

  it('proves nothing if it mounts only another key, by subPath', async () => {
    const { source, resource, apps, versions } = await guardedRollout({ size: 2 });
    const volumeMounts = [{ name: 'config', mountPath: '/etc/other', subPath: 'other' }];
    await setPodSpec(apps[1], {
      volumes: [{ name: 'config', configMap: { name: 'app' } }],
      containers: [{ name: 'app', image: 'app', volumeMounts }],
    });
    await untilRolledOut(apps[1]);
    await setData(source, { v: 'next' });
    await untilReason(resource, 'NoEvidence');
    expect(await versions()).to.deep.equal(['good', 'good']);
  });
});

describe('a rollback', () => {
  it('replaces a pod of the old ReplicaSet that has started on the failed value', async () => {
    const rollout = await guardedRollout({ size: 2 });
    const { source, resource, canary, kubelet } = rollout;
    const app = rollout.apps[1];
    await setData(source, { v: 'next' });
    await untilStatus(resource, (status) => expect(status.rollout.stableRevision).to.equal(2));
    await untilRolledOut(app);
    const [drained] = await podsOf(app);
    await rollout.pushBadValue();
    await untilRestarted(app, 3);
    kubelet.pausedIn = [canary];
    await kube.delete(drained);
    const hashOf = ({ metadata }) => metadata.labels['pod-template-hash'];
    const isReplacement = (pod) => pod.metadata.uid !== drained.metadata.uid && hashOf(pod) === hashOf(drained);
    await makeReady(app, isReplacement);
    await rollout.setTimeoutSeconds(SHORT);
    await rollout.untilPhase('RolledBack', 3);
    kubelet.pausedIn = [];
    await eventually(async () => expect((await podsOf(app)).filter(isReplacement)).to.deep.equal([]));
  });
});

describe('a workload whose selector is too long for a URL', () => {
  it('is judged, and holds up no other namespace', async () => {
    const { members, source, resource, versions } = await guardedRollout({ size: 3 });
    const app = workload('Deployment', members[0], 'long');
    const values = Array.from({ length: 17_500 }, (_, index) => String(index).padStart(63, 'x'));
    app.spec.selector = { ...app.spec.selector, matchExpressions: [{ key: 'x', operator: 'NotIn', values }] };
    await untilRolledOut(await kube.create(app));
    await setData(source, { v: 'next' });
    await eventually(async () => expect(await versions()).to.deep.equal(['next', 'next', 'next']), 60_000);
    await untilReady(resource);
  });
});
