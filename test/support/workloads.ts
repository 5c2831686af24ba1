// Workloads under the real controllers. There is no kubelet, so the test reports how each pod fares.

import { setTimeout as sleep } from 'node:timers/promises';
import { afterTest, kube } from './cluster.ts';
import type { Ref } from './kube.ts';
import { dataOf, P } from './objects.ts';

/** A workload whose one container takes `env`; by default, all of the ConfigMap `app`. */
export function workload(
  kind: string,
  namespace: string,
  name: string,
  { container = { envFrom: [{ configMapRef: { name: 'app' } }] } as object, spec = {} } = {},
): Ref {
  const labels = { app: name };
  return {
    apiVersion: 'apps/v1',
    kind,
    metadata: { namespace, name },
    spec: {
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: { automountServiceAccountToken: false, containers: [{ name: 'app', image: 'app', ...container }] },
      },
      ...(kind === 'StatefulSet' && { serviceName: name }),
      ...spec,
    },
  };
}

export const restartedFor = async (ref: Ref) =>
  (await kube.get(ref)).spec.template.metadata.annotations?.[`${P}restarted-for`];

/** How often its pod template has changed. */
export const restartsOf = async (ref: Ref) => (await kube.get(ref)).metadata.generation - 1;

const reportPod = (pod: Ref, isReady: boolean, forSeconds: number) => {
  const lastTransitionTime = new Date(Date.now() - forSeconds * 1000).toISOString();
  const conditions = [{ type: 'Ready', status: isReady ? 'True' : 'False', lastTransitionTime }];
  return kube.patch(pod, { status: { phase: 'Running', conditions } }, '/status');
};

export const podsOf = ({ metadata: { namespace, name } }: Ref) =>
  kube.list({ apiVersion: 'v1', kind: 'Pod', metadata: { namespace } }, `?labelSelector=app%3D${name}`);

/** Reports that the workload's pods have been ready, or unready, for so long. */
export async function setReadiness(ref: Ref, isReady: boolean, forSeconds = 2) {
  for (const pod of await podsOf(ref)) await reportPod(pod, isReady, forSeconds);
}

/**
 * Until the test ends, makes each new pod in these namespaces ready, unless the `app` object there has a value that
 * begins with "bad" when the pod starts, or the pod's name begins with "broken". Set `paused` to leave pods pending,
 * or `pausedIn` to do so in some namespaces.
 */
export function runPods(namespaces: string[], kind = 'ConfigMap') {
  const kubelet = { paused: false, pausedIn: [] as string[] };
  const started = new Set<string>();
  const ended = new AbortController();
  const start = async (pod) => {
    const { namespace, name, uid } = pod.metadata;
    const data = dataOf(await kube.get({ apiVersion: 'v1', kind, metadata: { namespace, name: 'app' } })) ?? {};
    const isWell = !name.startsWith('broken') && !Object.values<string>(data).some((value) => value.startsWith('bad'));
    await reportPod(pod, isWell, 2);
    started.add(uid);
  };
  const running = (async () => {
    while (!ended.signal.aborted) {
      const pods = kubelet.paused
        ? []
        : await kube.list({ apiVersion: 'v1', kind: 'Pod', metadata: {} }, '?fieldSelector=status.phase%3DPending');
      const served = namespaces.filter((each) => !kubelet.pausedIn.includes(each));
      const due = pods.filter(({ metadata }) => served.includes(metadata.namespace) && !started.has(metadata.uid));
      // A pod may be deleted at any moment.
      await Promise.allSettled(due.map(start));
      await sleep(50);
    }
  })();
  afterTest(() => {
    ended.abort();
    return running;
  });
  return kubelet;
}
