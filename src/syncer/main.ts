import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import type { Environment } from '../shared/environment.ts';
import { subjectAccessReviews } from '../shared/kube/access-reviews.ts';
import { KubeClient } from '../shared/kube/client.ts';
import { Connection } from '../shared/kube/connection.ts';
import { serviceKubeconfig } from '../shared/kube/kubeconfig.ts';
import type { Watching } from '../shared/kube/watch.ts';
import { createLogger } from '../shared/logging.ts';
import { createRegistry, serveProbes } from '../shared/probes.ts';
import { aborted, terminationSignal } from '../shared/termination.ts';
import { RevisionStore } from './apply/revisions.ts';
import { Caches } from './cache/caches.ts';
import { Controller } from './controller.ts';
import { Leadership } from './leadership.ts';
import { AccessReviews } from './observe/author-check.ts';
import { Prometheus } from './observe/prometheus.ts';
import { Events } from './report/events.ts';
import { createMetrics } from './report/metrics.ts';
import { readSyncerSettings } from './settings.ts';
import { createShares } from './shares.ts';

export async function runSyncer(env: Environment): Promise<never> {
  const settings = readSyncerSettings(env);
  const { policy, identity, limits } = settings;
  const terminated = terminationSignal();
  // Every watch adds a listener to this signal, and Node would warn of a leak.
  setMaxListeners(0, terminated);
  const clock = Date.now;
  const log = createLogger('syncer', settings);
  const connection = new Connection(serviceKubeconfig(settings.kubeconfig));
  // The Lease has a client of its own, so that a renewal never queues behind a fan-out.
  const leadership = new Leadership(new KubeClient(connection), policy.productNamespace, identity, log);
  const client = new KubeClient(connection, { limits, fence: leadership.fence });
  const shares = createShares(limits.concurrency);
  const caches = new Caches(client, policy, shares.processor, clock, log);
  const controller = new Controller();

  const ofWorkloads = (): Watching[] => controller.reloader?.workloads.watches ?? [];
  const registry = createRegistry(() => [...caches.watches, ...ofWorkloads()]);
  const metrics = createMetrics(registry, {
    resources: () => (leadership.isLeader ? caches.resources.all.values() : []),
    haltingWorkloads: () => controller.reloader?.halted ?? [],
    links: () => controller.upstreams?.links.values() ?? [],
    overQuota: () => (leadership.isLeader ? caches.quotas.entries.exceededIn : []),
    queueDepth: () => controller.queueDepth,
    isLeader: () => leadership.isLeader,
  });
  await serveProbes(settings, registry, () => (caches.isComplete ? undefined : 'the caches have not been filled yet'));

  log.info({ identity, policy, limits }, 'starting');
  await Promise.race([caches.fill(terminated), aborted(terminated)]);

  void caches.quotas.entries.relistWithRoom(
    () => [...caches.objects.watches, ...ofWorkloads()],
    () => caches.touchThoseWithStubs(),
    terminated,
    log,
  );

  const services = {
    settings,
    client,
    caches,
    revisions: new RevisionStore(client, caches.objects, policy.productNamespace, log),
    events: new Events(client, shares.requests, clock, log),
    metrics,
    shares,
    accessReviews: new AccessReviews(subjectAccessReviews(client)),
    prometheus: settings.prometheus && new Prometheus(settings.prometheus, log),
    backgroundWorkers: pLimit(Math.ceil(limits.concurrency / 8)),
    clock,
    log,
  };
  await leadership.run(terminated, (term) => controller.lead(services, term));
  log.info('stopped');
  process.exit(0);
}
