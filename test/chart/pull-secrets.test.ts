import { expect } from 'chai';
import { INSTALLATION } from '../../src/shared/installation.ts';
import { apply, createNamespaces, get, kubectl, list, until, waitUntilReady } from './cluster.ts';
import { podSpec, secret } from './objects.ts';
import { NAMESPACE, useRelease } from './release.ts';

const REGISTRY = 'registry.example.com';
const PULL_SECRETS = [{ name: 'registry' }];

/** The image is on the node already, so the pod shows that the Secret is there by mounting it. */
const podIn = (namespace) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { namespace, generateName: 'first-' },
  spec: {
    ...podSpec("console.log(Object.keys(JSON.parse(fs.readFileSync('/copy/.dockerconfigjson')).auths).join())", {
      secret: { secretName: 'registry' },
    }),
    restartPolicy: 'Never',
  },
});

const create = async (pod, dryRun = 'none') =>
  JSON.parse(await kubectl(`create --dry-run=${dryRun} --output json --filename -`, pod));

describe('pull secrets', () => {
  useRelease({ injectPullSecrets: true });

  before('share a registry Secret with every team', async () => {
    await createNamespaces(['registries', 'team-old']);
    const logins = JSON.stringify({ auths: { [REGISTRY]: { auth: btoa('puller:made-up') } } });
    const type = 'kubernetes.io/dockerconfigjson';
    await apply(
      { ...secret('registries', 'registry', { '.dockerconfigjson': logins }), type },
      {
        apiVersion: 'platform.platform.dev/v1alpha1',
        kind: 'SharedResource',
        metadata: { namespace: 'registries', name: 'registry' },
        spec: {
          source: { kind: 'Secret', name: 'registry' },
          output: { type },
          targets: [{ namespace: 'team-*' }],
          imagePullSecret: { serviceAccounts: ['default'] },
        },
      },
    );
    await waitUntilReady('sharedresource/registry --namespace registries');
    await until('the API server to trust the pod webhook', async () => {
      const { spec } = await create(podIn('team-old'), 'server');
      expect(spec.imagePullSecrets).to.deep.equal(PULL_SECRETS);
    });
  });

  it('reach the first pod of a new namespace, and no service account is edited', async () => {
    await createNamespaces(['team-new']);
    // Kubernetes refuses pods until the namespace has its default service account.
    const { metadata, spec } = await until('a pod to be admitted', () => create(podIn('team-new')));
    expect(spec.imagePullSecrets).to.deep.equal(PULL_SECRETS);

    await until('the pod to print the registry', async () => {
      expect((await kubectl(`logs ${metadata.name} --namespace team-new`)).trim()).to.equal(REGISTRY);
    });
    expect(await list('pods --namespace team-new')).to.have.length(1);
    expect(await get('serviceaccount default --namespace team-new')).not.to.have.property('imagePullSecrets');
  });

  it('do not keep a pod from being created while the webhook is down', async () => {
    await kubectl(`scale deployment ${INSTALLATION.webhook} --namespace ${NAMESPACE} --replicas 0`);
    await until('the webhook to stop', async () => {
      expect(await list(`pods --namespace ${NAMESPACE} --selector app.kubernetes.io/component=webhook`)).to.be.empty;
    });

    const { spec } = await create(podIn('team-old'));
    expect(spec).not.to.have.property('imagePullSecrets');
  });
});
