import { expect } from 'chai';
import { execute } from '../../src/cli/local/execute.ts';
import { apply, createNamespaces, get, kubectl, list, PATIENCE_SECONDS, until, waitUntilReady } from './cluster.ts';
import { podSpec, secret } from './objects.ts';
import { NAMESPACE, useRelease } from './release.ts';

const [HOME, CANARY, PROD] = ['leak-home', 'leak-canary', 'leak-prod'];
const TARGETS = [CANARY, PROD];
const RESOURCE = `sharedresource login --namespace ${HOME}`;
const [OLD, NEW] = ['password-that-leaked', 'password-after-the-leak'];

// It reads the password once, from its environment.
const spec = podSpec(
  'console.log(process.env.password); http.createServer((_, response) => response.end()).listen(8080);',
  { secret: { secretName: 'login' } },
  { envFrom: [{ secretRef: { name: 'login' } }], readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1 } },
);

const app = (namespace) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { namespace, name: 'app' },
  spec: {
    selector: { matchLabels: { app: 'leak' } },
    template: { metadata: { labels: { app: 'leak' } }, spec },
  },
});

/** No workload owns it, so nothing restarts it. */
const barePod = { apiVersion: 'v1', kind: 'Pod', metadata: { namespace: PROD, name: 'debug' }, spec };

const wave = (name, namespace, rest = {}) => ({
  name,
  namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
  ...rest,
});

const sharing = (strategy) => ({
  apiVersion: 'platform.platform.dev/v1alpha1',
  kind: 'SharedResource',
  metadata: { namespace: HOME, name: 'login' },
  spec: {
    source: { kind: 'Secret', name: 'login' },
    targets: TARGETS.map((namespace) => ({ namespace })),
    strategy: { restartWorkloads: true, healthGate: { timeoutSeconds: PATIENCE_SECONDS }, ...strategy },
  },
});

const setPassword = (password) => apply(secret(HOME, 'login', { password }));

async function revoke() {
  const line = `revoke sharedresource/login --namespace ${HOME} --revision 1 --timeout ${PATIENCE_SECONDS}s --output json`;
  const { code, stdout, stderr } = await execute(
    process.execPath,
    ['--import', 'tsx', 'src/main.ts', ...line.split(' ')],
    {
      env: { KUBECONFIG: process.env.E2E_KUBECONFIG },
    },
  );
  expect(code, stderr).to.be.below(2);
  expect(stdout + stderr)
    .to.not.include(OLD)
    .and.not.include(NEW);
  const { remaining, unseen } = JSON.parse(stdout);
  return { code, remaining: remaining.map(({ object }) => object), unseen };
}

/** What each pod of the namespace printed at its start. */
async function passwordsIn(namespace) {
  const pods = await list(`pods --namespace ${namespace}`);
  const logs = await Promise.all(pods.map(({ metadata }) => kubectl(`logs ${metadata.name} --namespace ${namespace}`)));
  return logs.map((log) => log.trim());
}

const untilPodsHave = (namespace, passwords) =>
  until(`the pods in ${namespace} to start`, async () =>
    expect(await passwordsIn(namespace)).to.have.members(passwords),
  );

async function namespacesThatStore(password) {
  const secrets = (
    await Promise.all([NAMESPACE, HOME, ...TARGETS].map((each) => list(`secrets --namespace ${each}`)))
  ).flat();
  return secrets
    .filter(({ data = {} }) => Object.values<string>(data).some((value) => atob(value).includes(password)))
    .map(({ metadata }) => metadata.namespace);
}

describe('a revocation while a rollout waits for an approval', () => {
  useRelease({ workloadRestarts: true });

  before(async () => {
    await createNamespaces([HOME, ...TARGETS]);
    await setPassword(OLD);
    await apply(sharing({}));
    await waitUntilReady(RESOURCE);
    // Only now, or the first revision would wait for an approval too.
    await apply(sharing({ waves: [wave('canary', CANARY), wave('prod', PROD, { requireApproval: true })] }));
    await waitUntilReady(RESOURCE);
    await apply(...TARGETS.map(app), barePod);
    for (const namespace of TARGETS)
      await kubectl(`rollout status deployment app --namespace ${namespace} --timeout ${PATIENCE_SECONDS}s`);
    await untilPodsHave(PROD, [OLD, OLD]);

    await setPassword(NEW);
    await until('the rollout to wait for an approval', async () => {
      expect((await get(RESOURCE)).status.rollout).to.include({ revision: 2, awaitedWave: 'prod' });
    });
    await untilPodsHave(CANARY, [NEW]);
    expect(await namespacesThatStore(OLD)).to.have.members([NAMESPACE, PROD]);
  });

  it('restarts every workload, and lists the one pod that it cannot', async () => {
    expect(await revoke()).to.deep.equal({ code: 1, remaining: [`Pod/${PROD}/debug`], unseen: [] });
    await untilPodsHave(PROD, [NEW, OLD]);
    expect(await namespacesThatStore(OLD)).to.deep.equal([]);
  });

  it('exits with 0 once that pod is deleted, and then no pod has the old value', async () => {
    await kubectl(`delete pod debug --namespace ${PROD}`);
    expect(await revoke()).to.deep.equal({ code: 0, remaining: [], unseen: [] });
    for (const namespace of TARGETS) expect(await passwordsIn(namespace), namespace).to.deep.equal([NEW]);
  });
});
