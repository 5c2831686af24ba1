// Reads what may use a copy. Each object is handed over as it arrives, so that only what is made of it stays in memory.
import type { V1Pod } from '@kubernetes/client-node';
import type { DataKind, Reference } from '../api/address.ts';
import { type Selector, selectorText } from '../api/selector.ts';
import type { KubeClient } from './client.ts';
import type { DataObject } from './objects.ts';
import { RESOURCES, type Resource, WORKLOAD_KINDS, type WorkloadKind, type WorkloadObject } from './resources.ts';
import { CONTROLLER_KINDS, type ControllerKind, type ControllerObject } from './workload-kinds.ts';

type Source = Pick<Reference<DataKind>, 'kind' | 'name'>;

/** Takes all controllers before any pod. */
export interface Collector {
  sourcesToRead(kind: WorkloadKind, object: ControllerObject): Source[];
  noteKeys(source: Source, keys: readonly string[]): void;
  add(kind: ControllerKind, object: ControllerObject): void;
  addPod(pod: V1Pod): void;
}

type OnError = (error: unknown, resource: Resource) => undefined;

const UNFINISHED = 'status.phase!=Succeeded,status.phase!=Failed';

async function listPods(client: KubeClient, namespace: string, into: Collector, labelSelector?: string): Promise<void> {
  const query = { labelSelector, fieldSelector: UNFINISHED };
  for await (const pod of client.list<V1Pod>(RESOURCES.Pod, { namespace, query })) into.addPod(pod);
}

/** Only the names of their keys are kept. One that does not exist has none. */
async function readLaterSources(
  client: KubeClient,
  { kind, namespace }: Pick<Reference<ControllerKind>, 'kind' | 'namespace'>,
  object: ControllerObject,
  into: Collector,
  onError: OnError,
): Promise<void> {
  const restarted = WORKLOAD_KINDS.find((each) => each === kind);
  for (const source of restarted ? into.sourcesToRead(restarted, object) : []) {
    const resource = RESOURCES[source.kind];
    const found = await client
      .get<DataObject>(resource, { ...source, namespace })
      .catch((error: unknown) => onError(error, resource));
    into.noteKeys(source, Object.keys({ ...found?.data, ...found?.binaryData }));
  }
}

function rethrow(error: unknown): never {
  throw error;
}

/** A CR that only restarts needs the workloads. A gate needs every consumer, and the pods. */
export async function listConsumers(
  client: KubeClient,
  namespace: string,
  isGated: boolean,
  into: Collector,
  onError: OnError = rethrow,
): Promise<void> {
  const listKind = async (kind: ControllerKind): Promise<void> => {
    for await (const object of client.list<ControllerObject>(CONTROLLER_KINDS[kind].resource, { namespace })) {
      if (isGated) await readLaterSources(client, { kind, namespace }, object, into, onError);
      into.add(kind, object);
    }
  };
  for (const kind of isGated ? (Object.keys(CONTROLLER_KINDS) as ControllerKind[]) : WORKLOAD_KINDS)
    await listKind(kind).catch((error: unknown) => onError(error, CONTROLLER_KINDS[kind].resource));
  if (isGated) await listPods(client, namespace, into).catch((error: unknown) => onError(error, RESOURCES.Pod));
}

const LONGEST_SELECTOR = 2048;

export async function readWorkload(
  client: KubeClient,
  workload: Reference<WorkloadKind>,
  isGated: boolean,
  into: Collector,
): Promise<void> {
  const object = await client.get<WorkloadObject>(RESOURCES[workload.kind], workload);
  if (!object) return;
  if (isGated) await readLaterSources(client, workload, object, into, rethrow);
  into.add(workload.kind, object);
  if (!isGated) return;
  // A legal selector can be too long for a URL. The collector matches pods to workloads itself.
  const selector = selectorText((object.spec?.selector ?? {}) as Selector);
  await listPods(client, workload.namespace, into, selector.length > LONGEST_SELECTOR ? undefined : selector);
}
