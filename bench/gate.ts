// What the health gate reads during a rolling update.
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { RESOURCES } from '../src/shared/kube/resources.ts';
import { Watch } from '../src/shared/kube/watch.ts';
import { eventually } from '../test/support/eventually.ts';
import type { Ref } from '../test/support/kube.ts';
import { configMap, namespace, PRODUCT_NAMESPACE, propagate } from '../test/support/objects.ts';
import { type Result, ratio } from './results.ts';
import { HOME, inParallel, type Rig } from './rig.ts';

const NAME = 'gated';
const LABELS = { app: NAME };
const SMALL_FLEET = 100;
const [SMALL_BATCH, LARGE_BATCH] = [10, 50];
const PATIENCE_MS = 1_800_000;

const deployment = (ns: string): Ref => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { namespace: ns, name: NAME },
  spec: {
    revisionHistoryLimit: 0,
    selector: { matchLabels: LABELS },
    template: {
      metadata: { labels: LABELS },
      spec: {
        automountServiceAccountToken: false,
        containers: [{ name: 'app', image: 'app', envFrom: [{ configMapRef: { name: NAME } }] }],
      },
    },
  },
});

/**
 * The API server counts requests by FlowSchema, which tells the syncer's reads from the controllers' without an audit
 * log. The priority level is the one that any service account gets.
 */
const COUNTER: Ref = {
  apiVersion: 'flowcontrol.apiserver.k8s.io/v1',
  kind: 'FlowSchema',
  metadata: { name: 'syncer-workload-reads' },
  spec: {
    matchingPrecedence: 500,
    priorityLevelConfiguration: { name: 'workload-low' },
    distinguisherMethod: { type: 'ByUser' },
    rules: [
      {
        subjects: [
          { kind: 'ServiceAccount', serviceAccount: { namespace: PRODUCT_NAMESPACE, name: 'propagator-syncer' } },
        ],
        resourceRules: [
          { apiGroups: ['apps', 'batch'], resources: ['*'] },
          { apiGroups: [''], resources: ['pods'] },
        ].map((rule) => ({ ...rule, verbs: ['get', 'list', 'watch'], namespaces: ['*'], clusterScope: true })),
      },
    ],
  },
};

async function readsSoFar({ kube }: Rig): Promise<number> {
  const series = `^apiserver_flowcontrol_dispatched_requests_total\\{flow_schema="${COUNTER.metadata.name}".* (\\S+)$`;
  return Number(new RegExp(series, 'm').exec((await kube.send('GET', '/metrics')).body)?.[1] ?? 0);
}

/** Stands in for the kubelet: reports each new pod ready as soon as it appears. */
function runPods({ client, kube }: Rig, signal: AbortSignal): void {
  const start = ({ metadata }: Pick<Ref, 'metadata'>): void => {
    const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime: new Date().toISOString() }];
    kube
      .patch({ apiVersion: 'v1', kind: 'Pod', metadata }, { status: { phase: 'Running', conditions } }, '/status')
      .catch((error) => {
        if (error.reply?.code !== 404) console.error(`a pod could not be started: ${error.message}`);
      });
  };
  const query = { labelSelector: `app=${NAME}`, fieldSelector: 'status.phase=Pending' };
  const watch = new Watch(
    client,
    { resource: RESOURCES.Pod, query, metadataOnly: true },
    { listed: (pods) => pods.forEach(start), changed: start, deleted: () => {} },
  );
  void watch.run(signal, pino({ level: 'silent' }));
}

async function untilStable({ kube }: Rig, resource: Ref, revision: number): Promise<any> {
  const rollout = await eventually(async () => {
    const found = (await kube.get(resource)).status?.rollout;
    if (found?.failedWorkload || found?.stableRevision === revision) return found;
    // The status is large, and reading it often would slow what is measured.
    await sleep(1000);
    throw new Error(`revision ${revision} is not stable`);
  }, PATIENCE_MS);
  if (rollout.failedWorkload) throw new Error(`${rollout.failedWorkload} failed the gate: ${rollout.failure}`);
  return rollout;
}

export async function gatedUpdates(rig: Rig): Promise<Result[]> {
  const { kube, fleet } = rig;
  const source = (value: number): Ref => configMap(HOME, NAME, { value: String(value) });
  const resource = propagate(source(1), LABELS, { strategy: { type: 'immediate' } });
  let [revision, size] = [1, 0];

  const growTo = async (count: number): Promise<void> => {
    const added = fleet.slice(size, count);
    size = count;
    rig.progress(`creating ${added.length} Deployments`);
    await inParallel(added, (ns) => kube.patch(namespace(ns), { metadata: { labels: LABELS } }));
    await rig.untilCalm();
    await inParallel(added, (ns) => kube.create(deployment(ns)));
    await inParallel(added, (ns) =>
      eventually(async () => {
        if (!(await kube.get(deployment(ns))).status.availableReplicas) throw new Error(`no pod is ready in ${ns}`);
      }, PATIENCE_MS),
    );
  };

  const readsPerBatch = async (batchSize: number): Promise<number> => {
    const healthGate = { bakeSeconds: 0 };
    const strategy = { type: 'rolling', batchSize, intervalSeconds: 0, restartWorkloads: true, healthGate };
    await kube.patch(resource, { spec: { strategy } });
    await rig.untilCalm();
    const [before, start] = [await readsSoFar(rig), performance.now()];
    await kube.replace(source(++revision));
    const { evidence } = await untilStable(rig, resource, revision);
    const [reads, seconds] = [(await readsSoFar(rig)) - before, (performance.now() - start) / 1000];
    // Few reads are easy for a gate that judges nothing, or a counter that counts nothing.
    const passed = evidence.reduce((sum: number, { passedCount }: { passedCount: number }) => sum + passedCount, 0);
    if (passed !== size || reads < size) throw new Error(`${passed} of ${size} workloads passed, in ${reads} reads`);
    rig.progress(`${size} namespaces in batches of ${batchSize}: ${reads} reads in ${seconds.toFixed(0)} s`);
    return reads / Math.ceil(size / batchSize);
  };

  const kubelet = new AbortController();
  runPods(rig, kubelet.signal);
  await kube.createAll(COUNTER, source(revision), resource);
  await growTo(SMALL_FLEET);
  await untilStable(rig, resource, revision);
  const smallFleet = await readsPerBatch(SMALL_BATCH);
  await growTo(fleet.length);
  const smallBatch = await readsPerBatch(SMALL_BATCH);
  const largeBatch = await readsPerBatch(LARGE_BATCH);
  kubelet.abort();

  // So that later scenarios do not share the cluster with these.
  await kube.delete(resource);
  await kube.delete(COUNTER);
  await inParallel(fleet, (ns) => kube.delete(deployment(ns)));
  await eventually(async () => {
    const pods = await kube.list(
      { apiVersion: 'v1', kind: 'Pod', metadata: {} },
      `?labelSelector=app%3D${NAME}&limit=1`,
    );
    if (pods.length > 0 || (await kube.get(resource))) throw new Error('the CR or its pods are still there');
  }, PATIENCE_MS);

  const compare = (what: string, reads: number, baseline: number): Result =>
    ratio(`Gate's reads per batch, ${what}`, reads, baseline, undefined, 'requests');
  return [
    compare(`1,000 namespaces against ${SMALL_FLEET}, in batches of ${SMALL_BATCH}`, smallBatch, smallFleet),
    compare(`batches of ${LARGE_BATCH} against ${SMALL_BATCH}, in 1,000 namespaces`, largeBatch, smallBatch),
  ];
}
