// Which pull secrets the pods of a namespace get. It is worked out from the specs and not from the copies, so that it is
// known for a new namespace before its copy exists, and needs no right on any Secret.
import { once } from 'node:events';
import { LRUCache } from 'lru-cache';
import { keyOf } from '../shared/api/address.ts';
import { allowsPullSecrets, type Reader } from '../shared/api/consent.ts';
import { matchesAnyGlob } from '../shared/api/glob.ts';
import type { Intent, Owner } from '../shared/api/intent.ts';
import { interpret } from '../shared/api/interpret.ts';
import { type CustomResource, ownerOf } from '../shared/api/kind.ts';
import { sharedResource } from '../shared/api/kinds/shared-resource.ts';
import { compareText } from '../shared/api/names.ts';
import { isRecord } from '../shared/api/schema.ts';
import { sizeOf } from '../shared/api/size.ts';
import { REGISTRY_TYPES } from '../shared/api/sources.ts';
import { copyNamesIn, type Namespace, type Placement, picksNamespaces } from '../shared/api/targets.ts';
import { messageOf } from '../shared/errors.ts';
import { FairShare } from '../shared/fair-share.ts';
import type { Sink } from '../shared/kube/watch.ts';
import type { Logger } from '../shared/logging.ts';
import type { Processor } from '../shared/processor.ts';
import type { Policy } from '../shared/settings.ts';

const MIB = 1024 * 1024;
/** An offer up to this size is kept for good. Larger ones share LARGE_BYTES, and are read again when they have been let go. */
const SMALL_BYTES = 16 * 1024;
const LARGE_BYTES = 16 * MIB;
/** The API server waits 2 s for an answer, and a pod should get at least what has been found by then. */
const PATIENCE_MS = 1500;
/** An answer with more names than this is not cached, since it could be as large as the spec. */
const MOST_REMEMBERED = 4;
/** A longer list of target namespaces is not kept for good, since it too could be as large as the spec. */
const MOST_NAMESPACES = 128;

/** All that pods need of a spec. The whole Intent can take twenty times the spec's size, in parsed templates. */
type Offer = Placement & Pick<Intent, 'pullSecretFor'>;

function offerOf({ owner, authorization, isGenerated, reach, sources, output, pullSecretFor }: Intent): Offer {
  return {
    owner,
    authorization,
    isGenerated,
    reach: { ...reach, pulls: undefined },
    sources: sources.map(({ kind, namespace, name }) => ({ kind, namespace, name })),
    output: { kind: output.kind, name: output.name },
    pullSecretFor,
  };
}

/** What is kept of every CR that gives pods something. */
interface Entry extends Reader, Pick<Offer, 'pullSecretFor'> {
  key: string;
  /** Changes with the spec and the Secret's type, and not with the rest of the status. */
  version: string;
  /** The target namespaces, if the CR names them all, has few and needs no consent. */
  namespaces: ReadonlySet<string> | undefined;
  /** Unset if the offer is large. */
  offer: Offer | undefined;
  /** What a large offer has given each namespace. */
  answers: WeakMap<Namespace, readonly string[]>;
}

function versionOf({ metadata, status }: CustomResource): string {
  return [metadata.uid, metadata.generation, status?.secretType].join();
}

/** Follows the SharedResources that have `imagePullSecret`. Other CRs leave nothing in memory. */
export class PullSecrets implements Sink<CustomResource, Entry[]> {
  private entries = new Map<string, Entry>();
  /** By version. */
  private readonly large = new LRUCache<string, Offer>({ maxSize: LARGE_BYTES });
  private readonly reads = new FairShare({
    total: { count: 4, bytes: 1 },
    perNamespace: { count: 1, bytes: 1 },
    smallBytes: 0,
  });

  constructor(
    private readonly policy: Policy,
    private readonly processor: Processor,
    private readonly read: (owner: Owner) => Promise<CustomResource | undefined>,
    private readonly log: Pick<Logger, 'warn'>,
  ) {}

  /** The names of the pull secrets for a pod with this service account, in order. */
  async in(namespace: Namespace, account: string): Promise<string[]> {
    const { policy, processor } = this;
    const startedAt = performance.now();
    const tenant = { namespace: namespace.name, key: 'pods' };
    const entries = [...this.entries.values()].filter(
      (entry) => entry.namespaces?.has(namespace.name) !== false && allowsPullSecrets(entry, namespace, policy),
    );
    const found = new Set<string>();
    const take = (names: readonly string[]): void => {
      for (const name of names) found.add(name);
    };
    // By the namespace of the CR.
    const unanswered = new Map<string, Entry[]>();
    await processor.each(tenant, entries, (entry) => {
      const { offer, answers, owner, pullSecretFor } = entry;
      const names = offer ? copyNamesIn(offer, namespace, policy) : answers.get(namespace);
      if (names?.length === 0 || !matchesAnyGlob(pullSecretFor, account)) return;
      if (names) take(names);
      else if (!unanswered.get(owner.namespace)?.push(entry)) unanswered.set(owner.namespace, [entry]);
    });
    if (unanswered.size > 0) {
      const signal = AbortSignal.timeout(Math.max(0, Math.round(startedAt + PATIENCE_MS - performance.now())));
      // Side by side, so that one namespace's CRs cannot use up the time of another's.
      const asking = Array.from(unanswered.values(), async (ofOneNamespace) => {
        for (const entry of ofOneNamespace)
          if (!signal.aborted) take(await this.givenByLarge(entry, namespace, signal));
      });
      // A read or a job that has begun does not end with the signal.
      await Promise.race([Promise.all(asking), once(signal, 'abort')]);
    }
    return [...found].sort(compareText);
  }

  /** Empty if the CR gives pods nothing. */
  keep(object: CustomResource): Entry[] {
    const [key, version] = [keyOf(ownerOf(sharedResource, object)), versionOf(object)];
    const known = this.entries.get(key);
    if (known?.version === version && !object.metadata.deletionTimestamp) return [known];
    const offer = this.offerIn(object);
    if (!offer) return [];
    const { owner, authorization, reach, pullSecretFor } = offer;
    const named = new Set(reach.named.map(({ namespace }) => namespace));
    const isNamedOnly = authorization === 'author' && !picksNamespaces(offer);
    const namespaces = isNamedOnly && named.size <= MOST_NAMESPACES ? named : undefined;
    const answers = new WeakMap<Namespace, readonly string[]>();
    const small = this.large.has(version) ? undefined : offer;
    return [{ key, version, owner, authorization, pullSecretFor, namespaces, answers, offer: small }];
  }

  listed(entries: Entry[][]): void {
    this.entries = new Map(entries.flat().map((entry) => [entry.key, entry]));
  }

  changed(object: CustomResource): void {
    const [entry] = this.keep(object);
    if (entry) this.entries.set(entry.key, entry);
    else this.deleted(object);
  }

  deleted(object: CustomResource): void {
    this.entries.delete(keyOf(ownerOf(sharedResource, object)));
  }

  /** Never rejects: one CR that cannot be read, or is too costly, must not cost a pod the pull secrets of others. */
  private async givenByLarge(entry: Entry, namespace: Namespace, signal: AbortSignal): Promise<string[]> {
    const { owner, key, version, answers } = entry;
    const tenant = { namespace: owner.namespace, key };
    const load = async (): Promise<Offer | undefined> => {
      if (this.large.has(version)) return this.large.get(version);
      signal.throwIfAborted();
      const object = await this.read(owner);
      return object && this.offerIn(object);
    };
    try {
      const offer = this.large.get(version) ?? (await this.reads.run(tenant, 0, load));
      const given = offer
        ? await this.processor.run(tenant, () => copyNamesIn(offer, namespace, this.policy), signal)
        : [];
      if (given.length <= MOST_REMEMBERED) answers.set(namespace, given);
      return given;
    } catch (error) {
      if (!signal.aborted)
        this.log.warn({ owner: key, error: messageOf(error) }, 'cannot tell which pull secrets a CR gives');
      return [];
    }
  }

  /** Also stores a large offer in `large`. */
  private offerIn(object: CustomResource): Offer | undefined {
    const { metadata, spec, status } = object;
    if (!isRecord(spec) || spec.imagePullSecret === undefined || metadata.deletionTimestamp) return undefined;
    const meaning = interpret(sharedResource, spec, ownerOf(sharedResource, object), this.policy);
    if (!meaning.valid || !REGISTRY_TYPES.includes(meaning.intent.output.type ?? status?.secretType ?? ''))
      return undefined;
    const offer = offerOf(meaning.intent);
    const size = sizeOf(offer) + (offer.reach.matched?.bytes ?? 0);
    if (size > SMALL_BYTES) this.large.set(versionOf(object), offer, { size });
    return offer;
  }
}
