import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import type { Reference } from '../../shared/api/address.ts';
import { ownExpiryIn } from '../../shared/api/status-certificates.ts';
import type { Labels } from '../../shared/kube/objects.ts';
import type { Outline, Summary } from '../cache/custom-resources.ts';
import type { Link } from '../upstreams/upstreams.ts';

export interface Gauges {
  /** The CRs that this replica answers for: none on a standby, so that a sum over replicas is right. */
  resources(): Iterable<Summary>;
  /** The workloads with Reloader's annotations that have failed after a restart, or cannot be restarted. */
  haltingWorkloads(): Iterable<Reference>;
  /** The upstreams: none on a standby. */
  links(): Iterable<Link>;
  /** The namespaces with objects that the caches have no room for: none on a standby, which knows no targets. */
  overQuota(): Iterable<string>;
  queueDepth(): number;
  isLeader(): boolean;
}

export interface Metrics {
  writes: Counter<'action'>;
  errors: Counter<'reason'>;
  restarts: Counter;
  rollouts: Counter<'outcome'>;
  propagation: Histogram;
}

export function createMetrics(registry: Registry, gauges: Gauges): Metrics {
  const registers = [registry];
  const gauge = (name: string, help: string, labelNames: string[], fill: (metric: Gauge) => void): Gauge =>
    new Gauge({
      name,
      help,
      labelNames,
      registers,
      collect(): void {
        this.reset();
        fill(this);
      },
    });
  // Read from the stored status at each scrape, so that a deleted CR leaves no series behind.
  const perResource = (
    name: string,
    help: string,
    sample: (status: Outline, summary: Summary) => [number, Labels?] | undefined,
    extra: string[] = [],
  ): Gauge =>
    gauge(name, help, ['kind', 'cr_namespace', 'cr_name', ...extra], (metric) => {
      for (const summary of gauges.resources()) {
        const { owner, status } = summary;
        const [value, labels] = sample(status, summary) ?? [];
        if (value !== undefined)
          metric.set({ kind: owner.kind, cr_namespace: owner.namespace, cr_name: owner.name, ...labels }, value);
      }
    });

  perResource('propagator_targets', 'Copies that a CR asks for.', (status) => [status.targetCount ?? 0]);
  perResource('propagator_targets_out_of_sync', 'Copies of a CR that are out of sync.', (status) => [
    status.outOfSyncCount ?? 0,
  ]);
  perResource('propagator_ready', 'Whether a CR is Ready.', ({ reasons }) => [Number(reasons.Ready !== undefined)]);
  perResource(
    'propagator_rollout_phase',
    "1 for the phase of a CR's latest rollout.",
    ({ phase }) => phase && [1, { phase }],
    ['phase'],
  );
  // The gauges below have a series only while their state holds, since most CRs are in none of these states.
  for (const [type, name] of [
    ['Degraded', 'propagator_degraded'],
    ['Stalled', 'propagator_stalled'],
  ] as const) {
    perResource(
      name,
      `1 while a CR is ${type}.`,
      ({ reasons: { [type]: reason } }) => (reason === undefined ? undefined : [1, { reason }]),
      ['reason'],
    );
  }
  perResource(
    'propagator_halted_in_canary',
    "1 while a CR's rollout is Halted, and is known not to have left its canary.",
    (_, { isHaltedInCanary }) => (isHaltedInCanary ? [1] : undefined),
  );
  perResource('propagator_held_copies', 'Copies of a CR that have a hold.', ({ heldCount }) =>
    heldCount ? [heldCount] : undefined,
  );
  perResource('propagator_suspended', '1 while a CR is suspended.', (_, { isSuspended }) =>
    isSuspended ? [1] : undefined,
  );
  perResource('propagator_pinned', '1 while a CR is pinned to a revision.', (_, { isPinned }) =>
    isPinned ? [1] : undefined,
  );
  perResource('propagator_awaiting_approval', '1 while a wave waits for an approval.', ({ awaitedWave }) =>
    awaitedWave ? [1] : undefined,
  );
  perResource(
    'propagator_shared_certificate_expiry_timestamp_seconds',
    "When the first certificate in a CR's copies expires, without public roots.",
    ({ certificates }) => {
      const time = certificates && ownExpiryIn(certificates);
      return time === undefined ? undefined : [time / 1000];
    },
  );
  perResource(
    'propagator_public_bundle_expiry_timestamp_seconds',
    'When the first certificate expires in a bundle that has public roots, with those.',
    ({ certificates: { publicRoots, earliestExpiry } = {} }) =>
      publicRoots && earliestExpiry ? [Date.parse(earliestExpiry) / 1000] : undefined,
  );
  perResource(
    'propagator_shared_certificate_expiry_unknown',
    "1 while it is not known when a certificate in a CR's copies expires.",
    ({ certificates }) => certificates?.unknown && [1, { reason: certificates.unknown }],
    ['reason'],
  );
  gauge(
    'propagator_restarts_halted',
    '1 while a workload has failed after its restart, or its restart is refused.',
    ['kind', 'workload_namespace', 'workload_name'],
    (metric) => {
      for (const { kind, namespace, name } of gauges.haltingWorkloads())
        metric.set({ kind, workload_namespace: namespace, workload_name: name }, 1);
    },
  );
  gauge(
    'propagator_memory_quota_exceeded',
    '1 while some objects of a namespace are ignored, since the syncer has no room for them.',
    ['object_namespace'],
    (metric) => {
      for (const namespace of gauges.overQuota()) metric.set({ object_namespace: namespace }, 1);
    },
  );
  const perUpstream = (name: string, help: string, sample: (link: Link) => number | boolean | undefined): Gauge =>
    gauge(name, help, ['upstream'], (metric) => {
      for (const link of gauges.links()) {
        const value = sample(link);
        if (value !== undefined) metric.set({ upstream: link.name }, Number(value));
      }
    });
  perUpstream(
    'propagator_upstream_reachable',
    'Whether all that CRs pull from an upstream can be read.',
    ({ cache }) => cache.isReachable,
  );
  perUpstream(
    'propagator_upstream_token_expiry_timestamp_seconds',
    'When the token for an upstream expires.',
    ({ credential: { expiresAt } }) => expiresAt && expiresAt / 1000,
  );
  perUpstream(
    'propagator_upstream_token_renewal_failing',
    'Whether the token for an upstream is due for renewal, and that fails.',
    ({ credential }) => credential.isRenewalFailing,
  );
  gauge('propagator_queue_depth', 'CRs that are being reconciled, or wait for it.', [], (metric) =>
    metric.set(gauges.queueDepth()),
  );
  gauge('propagator_leader', 'Whether this replica holds the Lease.', [], (metric) =>
    metric.set(Number(gauges.isLeader())),
  );

  return {
    writes: new Counter({
      name: 'propagator_writes_total',
      help: 'Writes to copies.',
      labelNames: ['action'],
      registers,
    }),
    errors: new Counter({
      name: 'propagator_errors_total',
      help: 'Failed reads and writes.',
      labelNames: ['reason'],
      registers,
    }),
    restarts: new Counter({ name: 'propagator_workload_restarts_total', help: 'Workloads restarted.', registers }),
    rollouts: new Counter({
      name: 'propagator_rollouts_total',
      help: 'Rollouts that ended.',
      labelNames: ['outcome'],
      registers,
    }),
    propagation: new Histogram({
      name: 'propagator_propagation_seconds',
      help: 'Time from seeing a change to the end of its rollout.',
      buckets: [0.01, 0.05, 0.25, 1, 5, 30, 120, 600, 3600],
      registers,
    }),
  };
}
