import { expect } from 'chai';
import { apply, createNamespaces, get, kubectl, list, PATIENCE_SECONDS, until, waitUntilReady } from './cluster.ts';
import { configMap, podSpec } from './objects.ts';
import { useRelease } from './release.ts';

const CANARY = 'shop-canary';
const REST = ['shop-east', 'shop-west'];
const SHOPS = [CANARY, ...REST];

const APP = `
  const mode = fs.readFileSync('/copy/mode', 'utf8');
  console.log(mode);
  if (mode === 'bad') process.exit(1);
  if (mode === 'fatal-later') setTimeout(() => process.exit(1), 10_000);
  http.createServer((_, response) => response.end()).listen(8080);`;

const app = (namespace) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { namespace, name: 'app' },
  spec: {
    selector: { matchLabels: { app: 'shop' } },
    template: {
      metadata: { labels: { app: 'shop' } },
      spec: podSpec(
        APP,
        { configMap: { name: 'settings' } },
        { readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 5 } },
      ),
    },
  },
});

/** Another pod template. As if its image were being pulled, its pods cannot start until `finishPulls`. */
function nextRelease(namespace) {
  const deployment = app(namespace);
  const { spec } = deployment.spec.template;
  spec.volumes.push({ name: 'release', configMap: { name: 'release' } });
  spec.containers[0].volumeMounts.push({ name: 'release', mountPath: '/release' });
  return deployment;
}

const finishPulls = () => apply(...SHOPS.map((namespace) => configMap(namespace, 'release', {})));

const propagation = {
  apiVersion: 'platform.example.com/v1alpha1',
  kind: 'ConfigPropagation',
  metadata: { namespace: 'config', name: 'settings' },
  spec: {
    sourceRef: { namespace: 'config', name: 'settings' },
    namespaceSelector: { matchLabels: { tier: 'shop' } },
    strategy: {
      waves: [{ name: 'canary', namespaceSelector: { matchLabels: { canary: 'true' } } }],
      restartWorkloads: true,
      healthGate: { timeoutSeconds: 45 },
    },
  },
};

const source = (mode) => configMap('config', 'settings', { mode });
const setMode = (mode) => apply(source(mode));
const appIn = (namespace) => get(`deployment app --namespace ${namespace}`);
const copyIn = (namespace) => get(`configmap settings --namespace ${namespace}`);
const podsIn = (namespace) => list(`pods --namespace ${namespace}`);

const rolloutReaches = (expected) =>
  until(`the rollout to be ${expected.phase}`, async () => {
    const { rollout } = (await get('configpropagation settings --namespace config')).status;
    expect(rollout).to.include(expected);
    return rollout;
  });

const restartMarkIn = async (namespace) =>
  (await appIn(namespace)).spec.template.metadata.annotations?.['propagator.platform.dev/restarted-for'];

/** What we would have changed beyond the canary, for when others replace the pods there. */
const ourWritesBeyondCanary = () =>
  Promise.all(
    REST.map(async (namespace) => [(await copyIn(namespace)).metadata.resourceVersion, await restartMarkIn(namespace)]),
  );

async function beyondCanary() {
  const objects = await Promise.all(REST.flatMap((namespace) => [copyIn(namespace), podsIn(namespace)]));
  return objects.flat().map(({ metadata }) => `${metadata.name} ${metadata.resourceVersion}`);
}

async function crashCanary() {
  await setMode('bad');
  await until('the canary to start on the bad value', async () => {
    expect(await kubectl(`logs --selector app=shop --namespace ${CANARY}`)).to.include('bad');
  });
}

async function expectHealthyAppsOn(mode) {
  for (const namespace of SHOPS) {
    await kubectl(`rollout status deployment app --namespace ${namespace} --timeout ${PATIENCE_SECONDS}s`);
    await until(`one pod in ${namespace}`, async () => expect(await podsIn(namespace)).to.have.length(1));
    expect(await kubectl(`logs deployment/app --namespace ${namespace}`), namespace).to.equal(`${mode}\n`);
    expect((await copyIn(namespace)).data, namespace).to.deep.equal({ mode });
  }
}

describe('a guarded rollout to an app that exits on a bad value', () => {
  useRelease({ workloadRestarts: true });

  before(async () => {
    await createNamespaces(['config']);
    await createNamespaces([CANARY], { tier: 'shop', canary: 'true' });
    await createNamespaces(REST, { tier: 'shop' });
    await setMode('good');
    await apply(propagation);
    await waitUntilReady('configpropagation settings --namespace config');
    await apply(...SHOPS.map(app));
    await expectHealthyAppsOn('good');
  });

  it('lets the bad value reach only the canary, and undoes it with nobody stepping in', async () => {
    const before = await beyondCanary();

    await crashCanary();
    await rolloutReaches({ phase: 'RolledBack', failedWorkload: `Deployment/${CANARY}/app` });

    await expectHealthyAppsOn('good');
    expect(await beyondCanary()).to.deep.equal(before);
  });

  it('takes a fixed value to every app, and by default bakes only the canary', async () => {
    await setMode('fixed');
    const { evidence } = await rolloutReaches({ phase: 'Complete', stableRevision: 3 });
    await expectHealthyAppsOn('fixed');

    expect(evidence.flatMap(({ passed }) => passed)).to.have.deep.members([
      { workload: `Deployment/${CANARY}/app`, seconds: 30 },
      ...REST.map((namespace) => ({ workload: `Deployment/${namespace}/app`, seconds: 0 })),
    ]);
  });

  it('stops a bad value that ships with a new release of every app', async () => {
    const [before, formerMark] = [await ourWritesBeyondCanary(), await restartMarkIn(CANARY)];

    await apply(...SHOPS.map(nextRelease), source('bad'));
    await until('the canary to be restarted while every app is mid-deploy', async () => {
      expect(await restartMarkIn(CANARY)).to.not.equal(formerMark);
      for (const namespace of SHOPS)
        expect((await appIn(namespace)).status, namespace).to.include({ replicas: 2, readyReplicas: 1 });
    });
    await finishPulls();
    const { failure } = await rolloutReaches({
      phase: 'RolledBack',
      revision: 4,
      stableRevision: 3,
      failedWorkload: `Deployment/${CANARY}/app`,
    });

    expect(failure, 'the pod ran, and crashed').to.match(/\((CrashLoopBackOff|Error)\)/);
    await expectHealthyAppsOn('fixed');
    expect(await ourWritesBeyondCanary()).to.deep.equal(before);
    for (const namespace of SHOPS) {
      const [{ spec }] = await podsIn(namespace);
      expect(
        spec.volumes.map(({ name }) => name),
        `the new release in ${namespace}`,
      ).to.include('release');
    }
  });

  it('stops a value that kills a ready app after ten seconds, and names the pod and its reason', async () => {
    const before = await beyondCanary();

    await setMode('fatal-later');
    const pod = await until('the canary to be ready on the value', async () => {
      const pods = await podsIn(CANARY);
      expect(pods).to.have.length(1);
      const [{ metadata, status }] = pods;
      expect(status.containerStatuses[0]).to.include({ ready: true });
      expect(await kubectl(`logs ${metadata.name} --namespace ${CANARY}`)).to.equal('fatal-later\n');
      return metadata.name;
    });
    const { failure } = await rolloutReaches({
      phase: 'RolledBack',
      revision: 5,
      stableRevision: 3,
      failedWorkload: `Deployment/${CANARY}/app`,
    });

    // Which of these it is depends on where in its crash loop the pod was last seen.
    expect(failure).to.match(
      new RegExp(`pod ${String(pod)} (is not ready|has restarted) \\((CrashLoopBackOff|Error)\\)`),
    );
    expect(failure).to.include('after a relapse');
    const { conditions } = (await get('configpropagation settings --namespace config')).status;
    expect(conditions.find(({ type }) => type === 'Ready').message).to.include(failure);
    await expectHealthyAppsOn('fixed');
    expect(await beyondCanary()).to.deep.equal(before);
  });

  it("fails the gate when the canary's Deployment is deleted while it crashes", async () => {
    const before = await beyondCanary();

    await crashCanary();
    await kubectl(`delete deployment app --namespace ${CANARY}`);
    await rolloutReaches({
      phase: 'RolledBack',
      revision: 6,
      stableRevision: 3,
      failedWorkload: `Deployment/${CANARY}/app`,
    });
    await until('the event that tells this from a timeout', async () => {
      const events = await list('events --namespace config --field-selector reason=WorkloadVanished');
      expect(events.map(({ message }) => message).join()).to.include(`${CANARY}/app`);
    });

    expect((await copyIn(CANARY)).data).to.deep.equal({ mode: 'fixed' });
    expect(await beyondCanary()).to.deep.equal(before);
  });
});
