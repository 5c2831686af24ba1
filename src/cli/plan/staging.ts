// Lays a proposal over a snapshot, as if it had been applied.
import { isDeepStrictEqual } from 'node:util';
import { type Annotated, AnnotationReader, contentOf, Document } from '../../core/index.ts';
import { describe, keyOf } from '../../shared/api/address.ts';
import { generatedName } from '../../shared/api/generated.ts';
import { interpret } from '../../shared/api/interpret.ts';
import { type CustomResource, type Kind, ownerOf } from '../../shared/api/kind.ts';
import { sharedResource } from '../../shared/api/kinds/shared-resource.ts';
import { isCopy } from '../../shared/api/markers.ts';
import { listSome, quote } from '../../shared/api/names.ts';
import { type Namespace, namespaceOf } from '../../shared/api/targets.ts';
import { tolerate } from '../../shared/kube/api-error.ts';
import type { DataObject, KubeObject } from '../../shared/kube/objects.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import { Processor } from '../../shared/processor.ts';
import { timestamp } from '../../shared/time.ts';
import type { Guards } from '../../webhook/index.ts';
import { annotationsAfter, specRule } from '../../webhook/index.ts';
import type { Snapshot } from '../cluster/snapshot.ts';
import type { Remark } from '../input/remark.ts';
import type { Terminal } from '../terminal/terminal.ts';
import { applied, asStoredSecret, lastApplied } from './apply.ts';
import type { Proposal, Proposed } from './proposal.ts';

export type SpecChange = 'new' | 'changed' | 'unchanged';

const USER = 'the user';

/** The CR as the mutating webhook leaves it, with the records of who has steered it. */
function asMutated(object: CustomResource, live: CustomResource | undefined): CustomResource {
  if (!live) return object;
  const annotations = annotationsAfter({ object, oldObject: live, userInfo: { username: USER } });
  return { ...object, metadata: { ...object.metadata, annotations } };
}

export class Staging {
  /** The CRs of the input, by key. */
  readonly resources = new Map<string, SpecChange>();
  /** The keys of the input's Secrets and ConfigMaps. */
  readonly objects = new Set<string>();
  /** The input's namespaces, both as they are and as they would be. */
  readonly namespaces: Namespace[] = [];
  /** Why the API server or the webhook would refuse the input. */
  readonly problems: Remark[] = [];

  constructor(
    private readonly snapshot: Snapshot,
    private readonly guards: Guards,
    private readonly replace: boolean,
    private readonly terminal: Terminal,
  ) {}

  async stage({ namespaces, objects, resources }: Proposal): Promise<void> {
    await Promise.all(namespaces.map((each) => this.stageNamespace(each)));
    for (const each of resources) await this.stageResource(each);
    await Promise.all(objects.map((each) => this.stageObject(each)));
  }

  private async stageNamespace({ name, manifest }: Proposal['namespaces'][number]): Promise<void> {
    const { cluster, namespaces } = this.snapshot;
    const live = await cluster.client.get(RESOURCES.Namespace, { name });
    const { metadata } = applied<KubeObject>(manifest.value, { namespace: undefined, name }, live, this.replace);
    const labels = { ...metadata.labels, 'kubernetes.io/metadata.name': name };
    const before = live && namespaceOf(live.metadata);
    const after = namespaceOf({ creationTimestamp: timestamp(Date.now()), ...metadata, labels });
    if (!isDeepStrictEqual(before, after)) this.namespaces.push(after, ...(before ? [before] : []));
    namespaces.set(name, after);
  }

  private async stageObject({ kind, namespace, name, manifest }: Proposal['objects'][number]): Promise<void> {
    const address = { kind, namespace, name };
    const reading = this.snapshot.cluster.client.get<DataObject>(RESOURCES[kind], address);
    // A folder may hold Secrets that have nothing to do with any CR, and that the user may not read.
    const live = await (this.snapshot.readersOf(keyOf(address)).length > 0 ? reading : reading.catch(tolerate(403)));
    const outcome = (replace: boolean): DataObject => {
      const object = applied(manifest.value, { namespace, name }, live, replace);
      return kind === 'Secret' ? asStoredSecret(object) : object;
    };
    const object = outcome(this.replace);
    if (live && isCopy(live.metadata)) {
      return this.terminal.warn(`${describe(address)} is a managed copy, and is left out; change its source instead`);
    }
    if (this.snapshot.readersOf(keyOf(address)).length > 0) {
      const written = contentOf(outcome(true)).entries;
      const kept = [...contentOf(object).entries.keys()].filter((key) => !written.has(key));
      if (kept.length > 0) this.warnOfKept(describe(address), `the keys ${listSome(kept.map(quote))}`);
    }
    this.snapshot.suppose(address, object);
    this.objects.add(keyOf(address));
    if (this.snapshot.namespaces.get(namespace)?.isOutbox)
      return this.terminal.warn(`${describe(address)} is in an outbox, so other clusters may pull it as it is`);
    for (const tool of this.snapshot.policy.compatTools)
      this.stageGenerated({ source: address, tool }, Document.of(object));
  }

  /** As the syncer would write, freeze or delete the CR of an annotated source. */
  private stageGenerated(annotated: Annotated, document: Document): void {
    const { snapshot } = this;
    const { source, tool } = annotated;
    const wanted = new AnnotationReader().read(annotated, document, snapshot.policy);
    for (const { message } of wanted.warnings) this.terminal.warn(`${describe(source)}: ${message}`);
    const key = keyOf({ kind: sharedResource.kind, namespace: source.namespace, name: generatedName(source, tool) });
    const live = snapshot.resources.get(key)?.object;
    if (wanted.outcome === 'sync') {
      const { spec } = wanted.resource;
      snapshot.declare(sharedResource, { ...wanted.resource, ...live, spec });
      this.resources.set(key, !live ? 'new' : isDeepStrictEqual(live.spec, spec) ? 'unchanged' : 'changed');
    } else if (live && wanted.outcome === 'remove') {
      const spec = Object.assign({}, live.spec, wanted.isWithdrawal ? {} : { deletionPolicy: 'orphan' });
      snapshot.declare(sharedResource, {
        ...live,
        spec,
        metadata: { ...live.metadata, deletionTimestamp: timestamp(Date.now()) },
      });
      this.resources.set(key, 'changed');
    } else {
      snapshot.resources.delete(key);
    }
  }

  private async stageResource({ kind, namespace, name, manifest }: Proposed<Kind>): Promise<void> {
    const { snapshot } = this;
    const live = await snapshot.cluster.client.get<CustomResource>(kind, { namespace, name });
    const object = applied(manifest.value, { namespace, name }, live, this.replace);
    const owner = ownerOf(kind, object);
    const meaning = interpret(kind, object.spec, owner, snapshot.policy);
    if (!meaning.valid) return void this.problems.push(...meaning.problems.map((each) => manifest.place(each)));

    const stored = { ...asMutated(object, live), spec: meaning.spec };
    // The author check needs the right to ask about others, which few users have.
    const rule = specRule({
      policy: { ...snapshot.policy, authorizeAuthors: false },
      guards: this.guards,
      processor: new Processor(),
      namespaces: snapshot.namespaces,
      authorize: () => Promise.resolve(true),
      listSpecs: (home) => snapshot.specsIn(home),
      countResources: (home) =>
        Promise.resolve(
          [...snapshot.resources.values()].filter((each) => !home || each.owner.namespace === home).length,
        ),
    });
    const decision = await rule({
      uid: 'plan',
      kind: { kind: kind.kind },
      operation: live ? 'UPDATE' : 'CREATE',
      namespace,
      userInfo: { username: USER },
      object: stored,
      oldObject: live,
    });
    if (!decision.allowed) {
      const message = `the webhook would refuse it: ${decision.message.replace(/^\n- /, '').replaceAll('\n- ', '; ')}`;
      return void this.problems.push({ ...manifest.place({ path: 'spec', message }), path: undefined });
    }
    // These warnings rest on the list of namespaces.
    for (const warning of snapshot.unlisted.has('Namespace') ? [] : (decision.warnings ?? []))
      this.terminal.warn(`${describe(owner)}: ${warning}`);

    const alone = interpret(kind, manifest.value.spec, owner, snapshot.policy);
    if (live && !lastApplied(live) && alone.valid && !isDeepStrictEqual(alone.spec, meaning.spec))
      this.warnOfKept(describe(owner), 'fields');
    const change = isDeepStrictEqual(stored.spec, live?.spec) ? 'unchanged' : 'changed';
    const generation = (live?.metadata.generation ?? 0) + (change === 'changed' ? 1 : 0);
    this.resources.set(
      snapshot.declare(kind, { ...stored, metadata: { ...stored.metadata, generation } }).key,
      live ? change : 'new',
    );
  }

  private warnOfKept(object: string, what: string): void {
    this.terminal.warn(`${object}: kubectl apply keeps ${what} that the manifest lacks; --replace plans without them`);
  }
}
