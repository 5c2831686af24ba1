// Which pull secrets the pods of a namespace get. It is worked out from the specs and not from the copies, so that it is
// known for a new namespace before its copy exists, and needs no right on any Secret.
import { keyOf } from '../shared/api/address.ts';
import { allowsPullSecrets } from '../shared/api/consent.ts';
import type { Intent } from '../shared/api/intent.ts';
import { interpret } from '../shared/api/interpret.ts';
import { type CustomResource, ownerOf } from '../shared/api/kind.ts';
import { sharedResource } from '../shared/api/kinds/shared-resource.ts';
import { compareText } from '../shared/api/names.ts';
import { isRecord } from '../shared/api/schema.ts';
import { REGISTRY_TYPES } from '../shared/api/sources.ts';
import { copyNamesIn, type Namespace } from '../shared/api/targets.ts';
import type { Sink } from '../shared/kube/watch.ts';
import type { Policy } from '../shared/settings.ts';

export interface PullSecret {
  name: string;
  /** Names and globs. */
  serviceAccounts: readonly string[];
}

interface Entry {
  key: string;
  /** Tells a change that matters from one of the status alone. */
  version: string;
  /** Unset if it gives pods nothing. */
  intent: Intent | undefined;
}

/** Follows the SharedResources that have `imagePullSecret`. Others leave nothing in memory. */
export class PullSecrets implements Sink<CustomResource, Entry> {
  private entries = new Map<string, Entry>();
  private byNamespace = new WeakMap<Namespace, PullSecret[]>();

  constructor(private readonly policy: Policy) {}

  in(namespace: Namespace): readonly PullSecret[] {
    const found =
      this.byNamespace.get(namespace) ??
      [...this.entries.values()]
        .flatMap(({ intent }) =>
          intent && allowsPullSecrets(intent, namespace, this.policy)
            ? copyNamesIn(intent, namespace, this.policy).map((name) => ({
                name,
                serviceAccounts: intent.pullSecretFor,
              }))
            : [],
        )
        .sort((a, b) => compareText(a.name, b.name));
    this.byNamespace.set(namespace, found);
    return found;
  }

  keep(object: CustomResource): Entry {
    const { metadata, spec, status } = object;
    const owner = ownerOf(sharedResource, object);
    const [key, version] = [keyOf(owner), [metadata.uid, metadata.generation, status?.secretType].join()];
    const known = this.entries.get(key);
    if (known?.version === version) return known;
    const isAsked = isRecord(spec) && spec.imagePullSecret !== undefined && !metadata.deletionTimestamp;
    const meaning = isAsked ? interpret(sharedResource, spec, owner, this.policy) : undefined;
    const isRegistry =
      meaning?.valid && REGISTRY_TYPES.includes(meaning.intent.output.type ?? status?.secretType ?? '');
    return { key, version, intent: isRegistry ? meaning.intent : undefined };
  }

  listed(entries: Entry[]): void {
    this.entries = new Map(entries.filter(({ intent }) => intent).map((entry) => [entry.key, entry]));
    this.byNamespace = new WeakMap();
  }

  changed(object: CustomResource): void {
    const entry = this.keep(object);
    if (!entry.intent) return this.deleted(object);
    if (this.entries.get(entry.key) !== entry) this.byNamespace = new WeakMap();
    this.entries.set(entry.key, entry);
  }

  deleted(object: CustomResource): void {
    if (this.entries.delete(keyOf(ownerOf(sharedResource, object)))) this.byNamespace = new WeakMap();
  }
}
