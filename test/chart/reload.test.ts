import { randomUUID } from 'node:crypto';
import { expect } from 'chai';
import { apply, createNamespaces, get, kubectl, list, PATIENCE_SECONDS, until, waitUntilReady } from './cluster.ts';
import { configMap, podSpec } from './objects.ts';
import { useRelease } from './release.ts';

const [CANARY, OTHER] = ['reload-canary', 'reload-other'];
const BOTH = [CANARY, OTHER];
const RESOURCE = 'configpropagation settings --namespace reload-config';
// A third of the default, which is enough only because untilAppReads hurries the kubelet.
const KUBELET_SYNC_SECONDS = 30;
const DEFAULT_BAKE_SECONDS = 30;

// It reads the file at each probe, and logs each change.
const APP = `
  let last;
  http.createServer((_, response) => {
    const mode = fs.readFileSync('/copy/mode', 'utf8');
    if (mode !== last) console.log(last = mode);
    response.writeHead(mode === 'bad' ? 500 : 200).end();
  }).listen(8080);`;

const app = (namespace) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { namespace, name: 'app', annotations: { 'propagator.platform.dev/restart': 'false' } },
  spec: {
    selector: { matchLabels: { app: 'reloader' } },
    template: {
      metadata: { labels: { app: 'reloader' } },
      spec: podSpec(
        APP,
        { configMap: { name: 'settings' } },
        { readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 2 } },
      ),
    },
  },
});

const propagation = {
  apiVersion: 'platform.example.com/v1alpha1',
  kind: 'ConfigPropagation',
  metadata: { namespace: 'reload-config', name: 'settings' },
  spec: {
    sourceRef: { namespace: 'reload-config', name: 'settings' },
    namespaceSelector: { matchLabels: { tier: 'reloader' } },
    strategy: {
      waves: [{ name: 'canary', namespaceSelector: { matchLabels: { canary: 'true' } } }],
      healthGate: { timeoutSeconds: 15 },
    },
  },
};

const setMode = (mode) => apply(configMap('reload-config', 'settings', { mode }));
const copyIn = (namespace) => get(`configmap settings --namespace ${namespace}`);
const modesReadIn = async (namespace) =>
  (await kubectl(`logs deployment/app --namespace ${namespace}`)).trim().split('\n');
const untilAvailable = (namespace) =>
  kubectl(`rollout status deployment app --namespace ${namespace} --timeout ${PATIENCE_SECONDS}s`);

const rolloutReaches = (expected) =>
  until(`the rollout to be ${expected.phase}`, async () => {
    expect((await get(RESOURCE)).status.rollout).to.include(expected);
  });

const untilCopyHas = (namespace, mode) =>
  until(`the copy in ${namespace} to be ${mode}`, async () => {
    expect((await copyIn(namespace)).data).to.deep.equal({ mode });
  });

async function untilAppReads(namespace, mode) {
  await untilCopyHas(namespace, mode);
  await until(`the app in ${namespace} to read ${mode}`, async () => {
    // Any change to a pod makes the kubelet refresh its volumes, which it otherwise does about once a minute.
    await kubectl(`annotate pods --all --overwrite --namespace ${namespace} refresh=${randomUUID()}`);
    expect((await modesReadIn(namespace)).at(-1)).to.equal(mode);
  });
}

async function runningPods() {
  const pods = (await Promise.all(BOTH.map((namespace) => list(`pods --namespace ${namespace}`)))).flat();
  return pods.map(({ metadata, status }) => ({
    uid: metadata.uid,
    restarts: status.containerStatuses[0].restartCount,
  }));
}

describe('a guarded rollout to an app that reloads a mounted file', () => {
  // The syncer needs these rights to read workloads, though this CR restarts none.
  useRelease({ workloadRestarts: true, kubeletSyncSeconds: KUBELET_SYNC_SECONDS });
  let firstPods;

  before(async () => {
    await createNamespaces(['reload-config']);
    await createNamespaces([CANARY], { tier: 'reloader', canary: 'true' });
    await createNamespaces([OTHER], { tier: 'reloader' });
    await setMode('good');
    await apply(propagation);
    await waitUntilReady(RESOURCE);
    await apply(...BOTH.map(app));
    for (const namespace of BOTH) await untilAvailable(namespace);
    firstPods = await runningPods();
    expect(firstPods).to.have.length(2);
  });

  it('undoes a value that turns the canary unready, with no restart and no write elsewhere', async () => {
    const before = await copyIn(OTHER);

    await setMode('bad');
    await untilAppReads(CANARY, 'bad');
    await rolloutReaches({ phase: 'RolledBack', revision: 2, failedWorkload: `Deployment/${CANARY}/app` });
    await untilAppReads(CANARY, 'good');
    await untilAvailable(CANARY);

    expect(await modesReadIn(CANARY)).to.deep.equal(['good', 'bad', 'good']);
    expect(await modesReadIn(OTHER)).to.deep.equal(['good']);
    expect((await copyIn(OTHER)).metadata.resourceVersion).to.equal(before.metadata.resourceVersion);
    expect(await runningPods()).to.deep.equal(firstPods);
  });

  it('takes a fixed value to the same pods, once the kubelet has had its time and the canary has baked', async () => {
    const start = Date.now();
    await setMode('fixed');
    await untilAppReads(CANARY, 'fixed');
    await untilCopyHas(OTHER, 'fixed');
    // The time of a write is recorded in whole seconds.
    expect((Date.now() - start) / 1000).to.be.above(KUBELET_SYNC_SECONDS + DEFAULT_BAKE_SECONDS - 1);
    await untilAppReads(OTHER, 'fixed');
    await rolloutReaches({ phase: 'Complete', stableRevision: 3 });

    expect(await modesReadIn(OTHER)).to.deep.equal(['good', 'fixed']);
    expect(await runningPods()).to.deep.equal(firstPods);
  });
});
