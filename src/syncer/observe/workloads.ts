import {
  copyNamesOf,
  FAILURE_KEY,
  type ObservedWorkloads,
  type Workload,
  type WorkloadReads,
  workloadOf,
} from '../../core/index.ts';
import type { Intent } from '../../shared/api/intent.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { RESOURCES, type WorkloadObject } from '../../shared/kube/resources.ts';
import { listWorkloads } from '../../shared/kube/workloads.ts';
import type { Requests } from '../requests.ts';

/** The workloads that one pass has read. */
export class WorkloadReader implements ObservedWorkloads {
  readonly listed = new Map<string, readonly Workload[]>();
  readonly read = new Map<string, Workload | 'missing'>();

  constructor(
    private readonly client: KubeClient,
    private readonly requests: Requests,
    private readonly intent: Intent,
    readonly listedEarlier: ReadonlyMap<string, readonly Workload[]>,
  ) {}

  /** A namespace that cannot be listed has had its turn under `revision`, as if its write had failed. */
  async fetch({ namespaces, workloads }: WorkloadReads, revision: number | undefined): Promise<void> {
    const { client, requests } = this;
    const copies = copyNamesOf(this.intent);
    const list = async (namespace: string): Promise<void> => {
      this.listed.set(
        namespace,
        await listWorkloads(client, namespace, (kind, object) => workloadOf(kind, object, copies)),
      );
    };
    await requests.sideBySide([...namespaces], (namespace) =>
      requests.attempt(FAILURE_KEY.listWorkloads(namespace), () => list(namespace), revision),
    );
    const notListed = [...workloads].filter(([, { namespace }]) => !this.listed.has(namespace));
    await requests.sideBySide(notListed, ([key, reference]) =>
      requests.attempt(FAILURE_KEY.readWorkload(key), async () => {
        const object = await client.get<WorkloadObject>(RESOURCES[reference.kind], reference);
        this.read.set(key, object ? workloadOf(reference.kind, object, copies) : 'missing');
      }),
    );
  }
}
