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
        { readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1 } },
      ),
    },
  },
});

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

const setMode = (mode) => apply(configMap('config', 'settings', { mode }));
const copyIn = (namespace) => get(`configmap settings --namespace ${namespace}`);
const podsIn = (namespace) => list(`pods --namespace ${namespace}`);

const rolloutReaches = (expected) =>
  until(`the rollout to be ${expected.phase}`, async () => {
    const { rollout } = (await get('configpropagation settings --namespace config')).status;
    expect(rollout).to.include(expected);
  });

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

  it('takes a fixed value to every app', async () => {
    await setMode('fixed');
    await rolloutReaches({ phase: 'Complete', stableRevision: 3 });
    await expectHealthyAppsOn('fixed');
  });

  it("fails the gate when the canary's Deployment is deleted while it crashes", async () => {
    const before = await beyondCanary();

    await crashCanary();
    await kubectl(`delete deployment app --namespace ${CANARY}`);
    await rolloutReaches({
      phase: 'RolledBack',
      revision: 4,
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
