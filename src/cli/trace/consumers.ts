// The workloads and pods that use a copy, and which of them run an older value than it has.
import type { V1CronJob, V1Pod, V1PodSpec } from '@kubernetes/client-node';
import { changeTimeOf, type Place, type Use, usesOf } from '../../core/index.ts';
import { type Address, keyOf } from '../../shared/api/address.ts';
import { CHECKSUM, OWNER, RESTARTED_FOR, REVISION } from '../../shared/api/markers.ts';
import { matchesSelector, type Selector } from '../../shared/api/selector.ts';
import { tolerate } from '../../shared/kube/api-error.ts';
import type { KubeObject, Metadata } from '../../shared/kube/objects.ts';
import { RESOURCES, type Resource, WORKLOAD_KINDS, type WorkloadObject } from '../../shared/kube/resources.ts';
import type { Cluster } from '../cluster/cluster.ts';

export interface Consumer {
  kind: string;
  name: string;
  /** A pod that has not read the copy since it changed, or a workload with such a pod. */
  runsOlderValue: boolean;
  /** Whether that ends by itself: the pod is being deleted, or its workload has been restarted for the copy. */
  isBeingReplaced: boolean;
}

type Pod = Omit<V1Pod, 'metadata'> & KubeObject;

function usesIn(pod: V1PodSpec | undefined, { kind, name }: Place): Use[] {
  // The kubelet reads a pull secret anew for each pull.
  const pulls =
    kind === 'Secret' ? (pod?.imagePullSecrets ?? []).map((each) => ({ name: each.name, isLive: true })) : [];
  return [...usesOf(pod, kind), ...pulls].filter((use) => use.name === name);
}

/** Leaves out the mounts that the kubelet keeps up to date. A volume can have one of those, and a `subPath` as well. */
function usesReadOnce(pod: V1PodSpec | undefined, place: Place): Use[] {
  const { volumes = [], containers = [], initContainers = [] } = pod ?? {};
  const once = containers.map(({ name, env, envFrom, volumeMounts = [] }) => ({
    name,
    env,
    envFrom,
    volumeMounts: volumeMounts.filter(({ subPath, subPathExpr }) => subPath || subPathExpr),
  }));
  const mounted = new Set(
    [...once, ...initContainers].flatMap(({ volumeMounts = [] }) => volumeMounts.map(({ name }) => name)),
  );
  const uses = usesIn(
    { containers: once, initContainers, volumes: volumes.filter(({ name }) => mounted.has(name)) },
    place,
  );
  return uses.filter(({ isLive }) => !isLive);
}

function startOf({ metadata, status }: Pod): number {
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  const starts = containers.flatMap(({ state }) => state?.running?.startedAt ?? state?.terminated?.startedAt ?? []);
  const times = starts.length > 0 ? starts : [status?.startTime ?? metadata.creationTimestamp];
  return Math.min(...times.map((time) => Date.parse(String(time))));
}

/** Whether a pod template was restarted by the copy's CR, for the revision that the copy has. */
function isRestartedFor(
  template: { annotations?: Record<string, string> } | undefined,
  { annotations = {} }: Metadata,
): boolean {
  const mark = template?.annotations?.[RESTARTED_FOR] ?? '';
  return mark.startsWith(`${annotations[OWNER]} (`) && mark.endsWith(` revision ${annotations[REVISION]}`);
}

/** A start has whole seconds, so one in the second of the change counts as before it. */
function startedBeforeChange(pod: Pod, place: Place, copy: Metadata): boolean {
  const keys = usesReadOnce(pod.spec, place).flatMap(({ items }) =>
    items?.length ? items.map(({ key }) => key) : [undefined],
  );
  return !isRestartedFor(pod.metadata, copy) && keys.some((key) => startOf(pod) < Date.parse(changeTimeOf(copy, key)));
}

/** Lists each namespace once, with the user's rights. */
export class ConsumerFinder {
  /** Such as "pods in shop". */
  readonly unlisted = new Set<string>();
  private readonly lists = new Map<string, Promise<KubeObject[]>>();

  constructor(private readonly cluster: Cluster) {}

  /** With `isBehind`, the copy itself has an older value, and so has everything that uses it. */
  async of(place: Place, copy: Metadata, isBehind: boolean): Promise<Consumer[]> {
    const { namespace } = place;
    const running = (await this.list<Pod>(RESOURCES.Pod, namespace)).filter(
      ({ spec, status }) =>
        status?.phase !== 'Succeeded' && status?.phase !== 'Failed' && usesIn(spec, place).length > 0,
    );
    const older = new Set(running.filter((pod) => isBehind || startedBeforeChange(pod, place, copy)));
    const replaced = new Set(running.filter(({ metadata }) => metadata.deletionTimestamp));
    const workloads: Consumer[] = [];
    for (const kind of WORKLOAD_KINDS) {
      for (const { metadata, spec } of await this.list<WorkloadObject & KubeObject>(RESOURCES[kind], namespace)) {
        const pods = running.filter((pod) =>
          matchesSelector((spec?.selector ?? {}) as Selector, pod.metadata.labels ?? {}),
        );
        if (usesIn(spec?.template.spec, place).length === 0) continue;
        const isBeingReplaced = !isBehind && isRestartedFor(spec?.template.metadata, copy);
        if (isBeingReplaced) for (const pod of pods) replaced.add(pod);
        workloads.push({
          kind,
          name: metadata.name,
          runsOlderValue: isBehind || pods.some((pod) => older.has(pod)),
          isBeingReplaced,
        });
      }
    }
    for (const { metadata, spec } of await this.list<V1CronJob & KubeObject>(RESOURCES.CronJob, namespace)) {
      if (usesIn(spec?.jobTemplate.spec?.template.spec, place).length > 0)
        workloads.push({ kind: 'CronJob', name: metadata.name, runsOlderValue: isBehind, isBeingReplaced: false });
    }
    const pods = running.map((pod) => ({
      kind: 'Pod',
      name: pod.metadata.name,
      runsOlderValue: older.has(pod),
      isBeingReplaced: replaced.has(pod),
    }));
    return [...workloads, ...pods];
  }

  /** The copies that exist and that the user may get, and the checksums of those that are in sync. */
  async read<Copy extends Address & { reason: string }>(
    copies: readonly Copy[],
  ): Promise<{ found: { copy: Copy; metadata: Metadata }[]; current: Set<string> }> {
    const readings = await Promise.all(copies.map(async (copy) => ({ copy, metadata: await this.metadataOf(copy) })));
    const found = readings.flatMap(({ copy, metadata }) => (metadata ? { copy, metadata } : []));
    const synced = found.filter(({ copy }) => copy.reason === 'Synced');
    return { found, current: new Set(synced.flatMap(({ metadata }) => metadata.annotations?.[CHECKSUM] ?? [])) };
  }

  private async metadataOf(place: Address): Promise<Metadata | undefined> {
    const reading = this.cluster.client.get(RESOURCES[place.kind], place, { metadataOnly: true });
    const found = await reading.then((object) => ({ object }), tolerate(403));
    if (!found) this.unlisted.add(keyOf(place).replace('/', ' '));
    return found?.object?.metadata;
  }

  private async list<Item extends KubeObject>(resource: Resource, namespace: string): Promise<Item[]> {
    const what = `${resource.plural} in ${namespace}`;
    const refused = (error: unknown): [] => {
      tolerate(403)(error);
      this.unlisted.add(what);
      return [];
    };
    const list = this.lists.get(what) ?? this.cluster.list(resource, { namespace }).catch(refused);
    this.lists.set(what, list);
    return (await list) as Item[];
  }
}
