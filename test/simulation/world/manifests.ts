// Apps and pods as the API server gives them. An object stays the same one until something in it changes.
import type { App, Template, Use } from './app.ts';
import type { Pod } from './pod.ts';

export const P = 'propagator.platform.dev/';
const COPY = 'app';
const timestamps = new Map<number, string>();

/** In whole seconds, so it may not tell which of two things came first. */
export function timestampOf(time: number) {
  const second = Math.floor(time / 1000);
  if (!timestamps.has(second)) timestamps.set(second, new Date(second * 1000).toISOString().replace('.000', ''));
  return timestamps.get(second)!;
}

function ownedBy(apiVersion: string, kind: string, name: string, uid: string) {
  return [{ apiVersion, kind, name, uid, controller: true }];
}

function podSpecOf(uses: Use[]) {
  const by = (...ways) => uses.filter((use) => ways.includes(use.by));
  const mounted = by('volume', 'subPath');
  const container = {
    name: 'main',
    env: by('env').flatMap(({ keys = [] }) =>
      keys.map((key) => ({ name: key, valueFrom: { configMapKeyRef: { name: COPY, key, optional: true } } })),
    ),
    envFrom: by('envFrom').map(() => ({ configMapRef: { name: COPY } })),
    volumeMounts: mounted.map((use, index) => ({
      name: `volume-${index}`,
      mountPath: `/etc/${index}`,
      ...(use.by === 'subPath' && { subPath: use.keys![0] }),
    })),
  };
  const volumes = mounted.map(({ keys }, index) => ({
    name: `volume-${index}`,
    configMap: { name: COPY, optional: true, items: keys?.map((key) => ({ key, path: key })) },
  }));
  return { containers: [container], volumes };
}

function templateOf(app: App, template: Template) {
  const { release, mark } = template;
  template.object ??= {
    metadata: {
      labels: { app: app.name, release: String(release) },
      annotations: mark === undefined ? {} : { [`${P}restarted-for`]: mark },
    },
    spec: (app.podSpec ??= podSpecOf(app.shape.uses)),
  };
  return template.object;
}

function identityOf({ name, uid, shape }: App, pod: Pod) {
  const { hash } = pod.template;
  const ofReplicaSet = (label: string, replicaSetUid: string) => ({
    name: `${name}-${hash}-${pod.uid.slice(3, 8)}`,
    labels: { [label]: hash },
    ownerReferences: ownedBy('apps/v1', 'ReplicaSet', `${name}-${hash}`, replicaSetUid),
  });
  if (shape.kind === 'Deployment') return ofReplicaSet('pod-template-hash', `${uid}-${hash}`);
  if (shape.kind === 'ReplicaSet') return ofReplicaSet('rollouts-pod-template-hash', uid);
  if (shape.kind === 'Pod') return { name, labels: {}, ownerReferences: undefined };
  return {
    name: `${name}-${pod.slot}`,
    labels: { 'controller-revision-hash': `${name}-${hash}`, 'apps.kubernetes.io/pod-index': String(pod.slot) },
    ownerReferences: ownedBy('apps/v1', 'StatefulSet', name, uid),
  };
}

function podStatusOf({ waiting, values, isReady, readinessChangedAt, restartCount, startedAt }: Pod) {
  const lastTransitionTime = timestampOf(readinessChangedAt);
  if (waiting === 'Unschedulable')
    return {
      phase: 'Pending',
      conditions: [{ type: 'PodScheduled', status: 'False', reason: waiting, lastTransitionTime }],
    };
  const state = waiting ? { waiting: { reason: waiting } } : { running: { startedAt: timestampOf(startedAt) } };
  return {
    phase: values ? 'Running' : 'Pending',
    conditions: [{ type: 'Ready', status: isReady ? 'True' : 'False', lastTransitionTime }],
    containerStatuses: [{ name: 'main', ready: isReady, restartCount, state }],
  };
}

function podOf(app: App, pod: Pod) {
  const { metadata, spec } = templateOf(app, pod.template);
  const { name, labels, ownerReferences } = identityOf(app, pod);
  return {
    metadata: {
      namespace: app.namespace,
      name,
      uid: pod.uid,
      creationTimestamp: timestampOf(pod.createdAt),
      labels: { ...metadata.labels, ...labels },
      annotations: metadata.annotations,
      ownerReferences,
    },
    spec,
    status: podStatusOf(pod),
  };
}

function workloadOf(app: App) {
  const { namespace, name, uid, generation, shape, pods, wanted: replicas } = app;
  const metadata = {
    namespace,
    name,
    uid,
    generation,
    creationTimestamp: timestampOf(app.createdAt),
    annotations: shape.restart && { [`${P}restart`]: shape.restart },
    ownerReferences: shape.revertsAfterMs ? ownedBy('example.com/v1', 'Database', name, `of-${uid}`) : undefined,
  };
  const template = templateOf(app, app.template);
  if (shape.kind === 'CronJob')
    return { metadata, spec: { schedule: '0 3 * * *', jobTemplate: { spec: { template } } }, status: {} };

  // The API server leaves out a count of zero.
  const count = (is: (pod: Pod) => boolean) => pods.filter(is).length || undefined;
  const readyReplicas = count(({ isReady }) => isReady);
  const spec: any = { replicas, selector: { matchLabels: { app: name } }, template };
  const status: any = {
    observedGeneration: generation,
    replicas: pods.length,
    readyReplicas,
    availableReplicas: readyReplicas,
  };
  if (shape.kind === 'ReplicaSet') {
    const ownerReferences = ownedBy('argoproj.io/v1alpha1', 'Rollout', name, `of-${uid}`);
    return { metadata: { ...metadata, name: `${name}-${app.template.hash}`, ownerReferences }, spec, status };
  }
  const type = shape.update ?? 'RollingUpdate';
  status.updatedReplicas = count((pod) => pod.template === app.template);
  if (shape.kind === 'Deployment') {
    const rollingUpdate = shape.update ? undefined : { maxSurge: shape.isSlow ? 1 : '100%', maxUnavailable: 0 };
    spec.strategy = { type, rollingUpdate };
    if (shape.isPaused) spec.paused = true;
  } else {
    spec.podManagementPolicy = shape.isOrdered ? 'OrderedReady' : 'Parallel';
    spec.updateStrategy = { type, rollingUpdate: shape.update ? undefined : { partition: shape.partition ?? 0 } };
    status.currentReplicas = count((pod) => pod.template === app.settled);
    status.currentRevision = `${name}-${app.settled.hash}`;
    status.updateRevision = `${name}-${app.template.hash}`;
  }
  return { metadata, spec, status };
}

export function objectsOf(app: App) {
  app.objects ??= {
    own: app.shape.kind === 'Pod' ? [] : [[app.shape.kind, workloadOf(app)]],
    pods: app.pods.map((pod) => ['Pod', (pod.object ??= podOf(app, pod))]),
  };
  return app.objects;
}
