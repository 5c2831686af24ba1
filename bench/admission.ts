// What the webhook adds to `kubectl apply`, and what large reviews cost it.
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { eventually } from '../test/support/eventually.ts';
import { pathOf, type Ref } from '../test/support/kube.ts';
import { copyIn, PRODUCT_NAMESPACE, secret, share } from '../test/support/objects.ts';
import { memoryLimitOf } from './chart.ts';
import { FanOut } from './fan-out.ts';
import { amount, median, type Result, ratio, timed } from './results.ts';
import { HOME, inParallel, KIB, type Rig } from './rig.ts';

const REQUESTS = 300;
const BASELINE = { baseline: 'yes' };

/** Sends objects with the label BASELINE, and only those, to twins of these configurations that always allow. */
async function installBaseline({ kube }: Rig, configurations: [kind: string, name: string][]): Promise<ChildProcess> {
  const { data } = await kube.get(secret(PRODUCT_NAMESPACE, 'propagator-webhook-tls'));
  const env = { CERTIFICATE: atob(data['tls.crt']), KEY: atob(data['tls.key']) };
  const server = fork(new URL('always-allow.ts', import.meta.url), { env });
  const [port] = await once(server, 'message');
  for (const [kind, name] of configurations) {
    const live = await kube.get({ apiVersion: 'admissionregistration.k8s.io/v1', kind, metadata: { name } });
    const [ours] = live.webhooks;
    const clientConfig = { ...ours.clientConfig, service: { ...ours.clientConfig.service, port } };
    await kube.create({
      ...live,
      metadata: { name: `baseline-${name}` },
      webhooks: [{ ...ours, clientConfig, objectSelector: { matchLabels: BASELINE } }],
    });
    await kube.replace({
      ...live,
      webhooks: [{ ...ours, objectSelector: { matchExpressions: [{ key: 'baseline', operator: 'DoesNotExist' }] } }],
    });
  }
  return server;
}

async function grantAdmin({ kube }: Rig, user: string, namespace: string): Promise<void> {
  const apiGroup = 'rbac.authorization.k8s.io';
  const roleRef = { apiGroup, kind: 'ClusterRole', name: 'cluster-admin' };
  await kube.create({
    apiVersion: `${apiGroup}/v1`,
    kind: 'RoleBinding',
    metadata: { namespace, name: user },
    roleRef,
    subjects: [{ apiGroup, kind: 'User', name: user }],
  });
}

export async function admissionLatency(rig: Rig): Promise<Result[]> {
  const { cluster, kube, fleet } = rig;
  const server = await installBaseline(rig, [
    ['MutatingWebhookConfiguration', 'propagator-defaults'],
    ['ValidatingWebhookConfiguration', 'propagator-specs'],
  ]);
  const targets = fleet.slice(0, 2);
  for (const namespace of [HOME, ...targets]) await grantAdmin(rig, 'tenant', namespace);
  const tenant = kube.as('tenant');
  const created: Ref[] = [];
  const create = async (labels: object): Promise<Ref> => {
    const resource = share(secret(HOME, 'absent'), targets, {}, `admitted-${created.length}`);
    created.push(await tenant.create({ ...resource, metadata: { ...resource.metadata, labels } }));
    return created.at(-1)!;
  };
  // Stopped, so that its work on each new CR does not fall into the next one's time.
  await cluster.syncer.stop();
  await eventually(async () => {
    if ((await create(BASELINE)).spec.strategy) throw new Error('the baseline is not in force yet');
  });
  await rig.untilCalm();

  rig.progress(`admitting ${2 * REQUESTS} CRs each way`);
  const [baseline, product]: number[][] = [[], []];
  for (let request = 0; request < 2 * REQUESTS; request++) {
    baseline.push(await timed(() => create(BASELINE)));
    product.push(await timed(() => create({})));
  }
  await inParallel(created, (resource) => kube.delete(resource));
  await cluster.syncer.start();
  server.disconnect();
  // The first half warms up.
  return [
    ratio(
      'Admission of a CR, against webhooks that always allow',
      median(product.slice(REQUESTS)),
      median(baseline.slice(REQUESTS)),
      1.8,
    ),
  ];
}

/** Our side also pays for the API server's applying a patch, which the baseline never sends. */
export async function podAdmission(rig: Rig): Promise<Result[]> {
  const { kube, fleet } = rig;
  const server = await installBaseline(rig, [['MutatingWebhookConfiguration', 'propagator-pods']]);
  const [namespace] = fleet;
  const logins = JSON.stringify({ auths: { 'registry.example.com': { auth: btoa('puller:made-up') } } });
  const data = { '.dockerconfigjson': btoa(logins) };
  const source = secret(HOME, 'registry', {}, { type: 'kubernetes.io/dockerconfigjson', data });
  const resource = share(source, [namespace], {
    imagePullSecret: { serviceAccounts: ['*'] },
    deletionPolicy: 'delete',
  });
  await kube.createAll(source, resource);
  const created: Ref[] = [];
  const create = async (labels: Record<string, string>): Promise<void> => {
    const pod = await kube.create({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { namespace, name: `pod-${created.length}`, labels },
      spec: { containers: [{ name: 'app', image: 'registry.example.com/app' }] },
    });
    created.push(pod);
    // The webhook fails open, so a call that failed would pass for a fast one.
    if ((pod.spec.imagePullSecrets === undefined) !== (labels === BASELINE))
      throw new Error(`${pod.metadata.name} was not admitted by the webhook that it was meant for`);
  };
  await eventually(async () => {
    await create({});
    await create(BASELINE);
  });
  await rig.untilCalm();

  rig.progress(`creating ${2 * REQUESTS} pods each way`);
  const [baseline, product]: number[][] = [[], []];
  for (let request = 0; request < 2 * REQUESTS; request++) {
    baseline.push(await timed(() => create(BASELINE)));
    product.push(await timed(() => create({})));
  }
  await inParallel([...created, resource], (object) => kube.delete(object));
  server.disconnect();
  // The first half warms up.
  return [
    ratio(
      'Creation of a pod that gets a pull secret, against a webhook that always allows',
      median(product.slice(REQUESTS)),
      median(baseline.slice(REQUESTS)),
      1.2,
    ),
  ];
}

/** The slowest case of the author check: a right in each of 1,000 namespaces, and none across the cluster. */
export async function authorCheck(rig: Rig): Promise<Result[]> {
  await inParallel([HOME, ...rig.fleet], (namespace) => grantAdmin(rig, 'landlord', namespace));
  const resource = share(secret(HOME, 'absent'), rig.fleet);
  const admit = (): Promise<number> => timed(() => rig.kube.as('landlord').create(resource, '?dryRun=All'));
  const [time] = await rig.interleave('author check', [admit], 1);
  return [amount('Author check of 1,000 named targets, each by a RoleBinding', time, 'ms', 25_000)];
}

export async function largeReviews(rig: Rig): Promise<Result[]> {
  const { cluster, kube, fleet } = rig;
  const targets = fleet.slice(0, 32);
  const huge = await FanOut.prepare(rig, 'huge', KIB * KIB - 16, targets);
  const syncer = await rig.peakMemory(cluster.syncer, async () => {
    await huge.deliver();
    await huge.update();
    await cluster.syncer.restart();
    await rig.untilCalm();
  });
  rig.progress('editing copies of 1 MiB, 32 at a time');
  const edits = Array.from({ length: 5 }, () => targets).flat();
  let slipped = 0;
  const edit = async (ns: string): Promise<void> => {
    const patch = { data: { extra: btoa('x') } };
    const { code } = await kube.send(
      'PATCH',
      `${pathOf(copyIn(ns, huge.source))}?dryRun=All`,
      patch,
      'application/merge-patch+json',
    );
    if (code !== 403) slipped++;
  };
  const webhook = await rig.peakMemory(cluster.webhook, () => inParallel(edits, edit));
  await huge.withdraw();
  huge.observer.close();
  return [
    amount('Syncer memory with 32 more copies of 1 MiB', syncer, 'MiB', memoryLimitOf('syncer')),
    amount('Webhook memory under 32 concurrent reviews of them', webhook, 'MiB', memoryLimitOf('webhook')),
    amount(`Of those ${edits.length} edits, not denied in time`, slipped, 'requests', 0),
  ];
}
