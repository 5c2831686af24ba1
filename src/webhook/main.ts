import { setMaxListeners } from 'node:events';
import type { V1ServiceAccount } from '@kubernetes/client-node';
import type { CustomResource } from '../shared/api/kind.ts';
import { CRS_PER_PAGE } from '../shared/api/kinds/index.ts';
import { sharedResource } from '../shared/api/kinds/shared-resource.ts';
import type { Environment } from '../shared/environment.ts';
import { messageOf } from '../shared/errors.ts';
import { INSTALLATION } from '../shared/installation.ts';
import { subjectAccessReviews } from '../shared/kube/access-reviews.ts';
import { KubeClient } from '../shared/kube/client.ts';
import { Connection } from '../shared/kube/connection.ts';
import { serviceKubeconfig } from '../shared/kube/kubeconfig.ts';
import { RESOURCES } from '../shared/kube/resources.ts';
import { Watch } from '../shared/kube/watch.ts';
import { createLogger } from '../shared/logging.ts';
import { NamespaceCache } from '../shared/namespace-cache.ts';
import { createRegistry, serveProbes } from '../shared/probes.ts';
import { Processor } from '../shared/processor.ts';
import { aborted, terminationSignal } from '../shared/termination.ts';
import { admissionHandlers } from './admission.ts';
import { CertificateKeeper } from './certificates/keeper.ts';
import { MountedSupply } from './certificates/mounted.ts';
import { SelfManagedSupply } from './certificates/self-managed.ts';
import { NarrowingMonitor } from './narrowing/monitor.ts';
import { PullSecrets } from './pull-secrets.ts';
import { copyGuardRule } from './rules/copy-guard.ts';
import { defaultsRule } from './rules/defaults.ts';
import { podRule } from './rules/pods.ts';
import { storedSpecs } from './rules/quota.ts';
import { Recorder } from './rules/records.ts';
import { storedCounts } from './rules/resource-count.ts';
import { specRule } from './rules/spec.ts';
import { WebhookServer } from './server.ts';
import { readWebhookSettings } from './settings.ts';

/** Well within the time that the API server gives the mutator for pods. */
const ACCOUNT_TIMEOUT_MS = 1000;

export async function runWebhook(env: Environment): Promise<never> {
  const settings = readWebhookSettings(env);
  const { policy, guards, mounted, lifetimes } = settings;
  const { productNamespace } = policy;
  const terminated = terminationSignal();
  const clock = Date.now;
  const log = createLogger('webhook', settings);
  const client = new KubeClient(new Connection(serviceKubeconfig(settings.kubeconfig)));
  const namespaces = new NamespaceCache(client, clock);
  const processor = new Processor();
  const pullSecrets = new PullSecrets(
    policy,
    processor,
    (owner) => client.get<CustomResource>(sharedResource, owner),
    log,
  );
  const watches = [
    namespaces.watch,
    ...(policy.injectPullSecrets
      ? [new Watch(client, { resource: sharedResource, mostPerPage: CRS_PER_PAGE }, pullSecrets)]
      : []),
  ];
  const registry = createRegistry(() => watches);

  const authorize = subjectAccessReviews(client);
  const recorder = new Recorder(authorize, clock);
  const isTerminating = async (name: string): Promise<boolean> =>
    (await namespaces.readLive(name))?.terminating ?? true;
  const rules = {
    '/mutate': defaultsRule({ policy, processor, recorder }),
    '/validate': specRule({
      policy,
      guards,
      namespaces: namespaces.all,
      authorize,
      listSpecs: storedSpecs(client, policy),
      countResources: storedCounts(client),
      processor,
      recorder,
    }),
    '/guard-copies': copyGuardRule({
      productNamespace,
      protectCopies: guards.protectCopies,
      authorize,
      isTerminating,
      clock,
    }),
    '/pods': podRule({
      pullSecrets,
      // The first pod of a namespace can be ahead of the watch.
      findNamespace: async (name) => namespaces.all.get(name) ?? namespaces.readLive(name),
      findAccount: (namespace, name) =>
        client
          .get<V1ServiceAccount>(
            RESOURCES.ServiceAccount,
            { namespace, name },
            { signal: AbortSignal.timeout(ACCOUNT_TIMEOUT_MS) },
          )
          .catch((error: unknown): undefined => {
            log.warn({ namespace, name, error: messageOf(error) }, 'cannot read a ServiceAccount');
          }),
    }),
  };
  const server = new WebhookServer(admissionHandlers(rules, log, registry, ['/pods']), log);

  const host = `${INSTALLATION.webhook}.${productNamespace}.svc`;
  const keeper = new CertificateKeeper({
    client,
    supply: mounted
      ? new MountedSupply(mounted, clock)
      : new SelfManagedSupply({ client, namespace: productNamespace, host, lifetimes, clock, log }),
    host,
    // Renewal starts with a third of the life left. That third must hold a check, the wait for API servers to trust a
    // new CA, and a spare check.
    periodMs: Math.min(60_000, lifetimes.leafMs / 12, lifetimes.authorityMs / 12),
    serve: (pair) => server.serve(pair),
    clock,
    log,
    registry,
  });

  let listening = false;
  await serveProbes(settings, registry, () => {
    if (terminated.aborted) return 'shutting down';
    return listening ? keeper.whyNotReady() : 'the caches have not been filled yet';
  });
  // The watches, the keeper and the monitor keep running while the server drains.
  const forever = new AbortController().signal;
  // Every watch adds a listener to this signal.
  setMaxListeners(0, forever);
  for (const watch of watches) void watch.run(forever, log);
  void keeper.run(forever);
  void new NarrowingMonitor({ client, productNamespace, log, registry }).run(forever);

  await Promise.race([Promise.all(watches.map(({ listed }) => listed)), aborted(terminated)]);
  if (!terminated.aborted) {
    await server.listen(settings.port, settings.bindAddress);
    listening = true;
    log.info({ port: settings.port, guards, policy }, 'listening');
    await aborted(terminated);
    await server.drain(settings.shutdownDelayMs);
  }
  log.info('stopped');
  process.exit(0);
}
