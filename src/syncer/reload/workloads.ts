// The workloads that have Reloader's annotations, or our record of their reloads. No other workload takes memory.

import { isDeepStrictEqual } from 'node:util';
import { type ReloadSettings, reloadSettingsOf, settingsOfMalformed } from '../../core/index.ts';
import { keyOf, type Reference } from '../../shared/api/address.ts';
import { RELOAD_STATE, RESTARTED_FOR } from '../../shared/api/markers.ts';
import { type ReloadState, reloadStateOn } from '../../shared/api/reload-state.ts';
import { sizeOf } from '../../shared/api/size.ts';
import type { ArgoRollout } from '../../shared/kube/argo-rollout.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { isNewer, type KubeObject, type Metadata } from '../../shared/kube/objects.ts';
import { RESOURCES, WORKLOAD_KINDS, type WorkloadKind } from '../../shared/kube/resources.ts';
import { Watch, type Watching } from '../../shared/kube/watch.ts';
import { type ControllerObject, RESTARTED_KINDS, templateHolderOf } from '../../shared/kube/workload-kinds.ts';
import type { Policy } from '../../shared/settings.ts';
import type { MemoryQuota } from '../cache/memory-quotas.ts';
import { ENTRY_BYTES } from '../cache/memory-quotas.ts';

/** Our restart annotations are shorter than this, so a longer value is not ours and is not kept. */
const LONGEST_RESTART_ANNOTATION = 512;

export interface AnnotatedWorkload extends Reference<WorkloadKind> {
  key: string;
  uid: string;
  version: string | undefined;
  /** Unset if the workload no longer asks for restarts, and only our record is left to remove. */
  settings: ReloadSettings | undefined;
  state: ReloadState | undefined;
  /** Set if the workload's annotation has lost `state`, or holds an older record. */
  isRecordBehind?: true;
  /** The restart annotation on the workload's pod template. */
  restartedFor: string | undefined;
  /** The name of the Deployment that has its pod template, for a Rollout with `workloadRef`. */
  holder: string | undefined;
  /** Set until that Deployment has been read. */
  lacksTemplate: boolean;
}

export function asksTheSame(a: AnnotatedWorkload | undefined, b: AnnotatedWorkload | undefined): boolean {
  return isDeepStrictEqual(a && { ...a, version: '' }, b && { ...b, version: '' });
}

/**
 * Keeps the newer of the cached record and the workload's. `kubectl rollout undo`, or applying an exported manifest,
 * brings back an older record. Trusting the older record would lift a halt, or restart the workload again for the same
 * change.
 */
function withLatestState(entry: AnnotatedWorkload, before: AnnotatedWorkload | undefined): AnnotatedWorkload {
  const { state } = before?.uid === entry.uid && entry.settings ? before : {};
  const isBehind = state && (entry.state?.serial ?? 0) < (state.serial ?? 0);
  return isBehind ? { ...entry, state, isRecordBehind: true } : entry;
}

export class AnnotatedWorkloads {
  readonly watches: Watching[];
  private readonly byNamespace = new Map<string, Map<string, AnnotatedWorkload>>();

  constructor(
    client: KubeClient,
    private readonly policy: Policy,
    private readonly quota: MemoryQuota,
    private readonly touch: (namespace: string) => void,
  ) {
    this.watches = WORKLOAD_KINDS.flatMap((kind) =>
      (policy.allowedNamespaces ?? [undefined]).map(
        (namespace) =>
          new Watch<KubeObject, AnnotatedWorkload[]>(
            client,
            { resource: RESOURCES[kind], namespace, mayBeAbsent: RESTARTED_KINDS[kind].mayBeAbsent },
            {
              keep: (object) => [this.entryOf(kind, object) ?? []].flat(),
              listed: (entries) => this.replace(kind, namespace, entries.flat()),
              changed: (object) => {
                if (kind === 'Deployment') this.holderChanged(object.metadata);
                this.offer(kind, object);
              },
              deleted: ({ metadata }) => this.set({ kind, namespace: '', ...metadata }, undefined),
            },
          ),
      ),
    );
  }

  get namespaces(): Iterable<string> {
    return this.byNamespace.keys();
  }

  get all(): AnnotatedWorkload[] {
    return [...this.namespaces].flatMap((namespace) => this.in(namespace));
  }

  has(namespace: string): boolean {
    return this.byNamespace.has(namespace);
  }

  in(namespace: string): AnnotatedWorkload[] {
    return [...(this.byNamespace.get(namespace)?.values() ?? [])];
  }

  get(workload: Reference): AnnotatedWorkload | undefined {
    return this.byNamespace.get(workload.namespace)?.get(keyOf(workload));
  }

  /**
   * Takes in the reply to a request, unless the workload is no longer cached. A reply can come after the event of the
   * workload's deletion, and must not bring the workload back.
   */
  takeReply(kind: WorkloadKind, object: KubeObject): void {
    if (this.get({ kind, namespace: '', ...object.metadata })) this.offer(kind, object);
  }

  /** Gives the quota back. Call it once the watches have ended. */
  clear(): void {
    for (const each of this.all) this.set(each, undefined);
  }

  /** Takes in a version, unless a newer one has come first. */
  private offer(kind: WorkloadKind, object: KubeObject): void {
    const workload = { kind, namespace: '', ...object.metadata };
    const { version, lacksTemplate } = this.get(workload) ?? {};
    const { resourceVersion } = object.metadata;
    if (isNewer(resourceVersion, version) || (lacksTemplate && resourceVersion === version))
      this.set(workload, this.entryOf(kind, object));
  }

  private holderChanged({ namespace = '', name }: Metadata): void {
    for (const each of this.byNamespace.get(namespace)?.values() ?? [])
      if (each.holder === name) this.set(each, { ...each, lacksTemplate: true });
  }

  /** Undefined also if the workload's namespace has no room for the entry. */
  private entryOf(kind: WorkloadKind, object: KubeObject): AnnotatedWorkload | undefined {
    const { metadata } = object;
    const { namespace = '', name, uid = '', resourceVersion: version } = metadata;
    if (namespace === this.policy.productNamespace || metadata.deletionTimestamp) return undefined;
    const template = RESTARTED_KINDS[kind].templateOf(object as ControllerObject);
    const holder = templateHolderOf(kind, object as ControllerObject)?.name;
    const autoReloadAll = this.policy.reloader?.autoReloadAll === true;
    const { spec, templateHolder } = object as ArgoRollout;
    // A Rollout whose `workloadRef` names a kind that the syncer may not patch has neither a template nor a holder, and
    // gets no settings.
    const settings =
      template || holder
        ? reloadSettingsOf(metadata, template ?? {}, autoReloadAll, templateHolder)
        : spec?.template && !spec.workloadRef
          ? settingsOfMalformed(metadata, autoReloadAll)
          : undefined;
    if (!settings && metadata.annotations?.[RELOAD_STATE] === undefined) return undefined;
    const text = template?.metadata?.annotations?.[RESTARTED_FOR] ?? '';
    const restartedFor = text.length > LONGEST_RESTART_ANNOTATION ? undefined : text;
    const key = keyOf({ kind, namespace, name });
    const lacksTemplate = holder !== undefined && !template;
    const state = reloadStateOn(metadata);
    const bytes = ENTRY_BYTES + sizeOf([key, settings, [...(settings?.used ?? [])], state, restartedFor]);
    if (!this.quota.claim(namespace, key, bytes)) return undefined;
    return {
      kind,
      namespace,
      name,
      key,
      uid,
      version,
      settings,
      state,
      restartedFor,
      holder,
      lacksTemplate,
    };
  }

  private replace(kind: WorkloadKind, scope: string | undefined, entries: readonly AnnotatedWorkload[]): void {
    const listed = new Set(entries.map(({ key }) => key));
    for (const namespace of scope === undefined ? [...this.namespaces] : [scope])
      for (const each of this.in(namespace)) if (each.kind === kind && !listed.has(each.key)) this.set(each, undefined);
    for (const each of entries) this.set(each, each);
    // The Deployments that hold Rollouts' templates are not cached, and may have changed while events were missed.
    for (const each of kind === 'Deployment' ? this.all : [])
      if (each.holder) this.set(each, { ...each, lacksTemplate: true });
  }

  private set(workload: Reference, entry: AnnotatedWorkload | undefined): void {
    const { namespace } = workload;
    const before = this.get(workload);
    const after = entry && withLatestState(entry, before);
    if (!after) this.quota.release(namespace, keyOf(workload));
    if (!before && !after) return;
    const entries = this.byNamespace.get(namespace) ?? new Map<string, AnnotatedWorkload>();
    if (after) entries.set(after.key, after);
    else entries.delete(keyOf(workload));
    if (entries.size > 0) this.byNamespace.set(namespace, entries);
    else this.byNamespace.delete(namespace);
    // For a workload on trial, a change of its status needs a pass too.
    if ((after?.state?.restart && after.version !== before?.version) || !asksTheSame(before, after))
      this.touch(namespace);
  }
}
