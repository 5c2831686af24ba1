import type { Reader } from '../../shared/api/consent.ts';
import type { Intent } from '../../shared/api/intent.ts';
import type { Status } from '../../shared/api/status.ts';
import type { Namespaces, Target } from '../../shared/api/targets.ts';
import type { Policy } from '../../shared/settings.ts';
import type { RevisionKey } from '../content/revision-key.ts';
import type { PlanCache } from './cache.ts';
import type { Observation } from './observed.ts';
import type { Explanation, Place, Verdict, Write } from './verdict.ts';

/** What follows from the rights that the CR's author has now. */
export interface AuthorRights extends Pick<Status, 'sourceNamespaces'> {
  /** Set if the sources may not be served at all. */
  obstacle?: Explanation | undefined;
  /** Set if some rights have ended, whether or not that holds up a write now. */
  warning?: Explanation | undefined;
  /** What becomes of a write. A target that has appeared since the rights were asked for is `read`. */
  judge?(write: Write): Verdict;
  /** Whether the copy may be deleted when its source is missing. */
  mayDelete?(target: Target): boolean;
}

/** The cluster as far as it is known. Planning reads nothing else. */
export interface ClusterView {
  policy: Policy;
  namespaces: Namespaces;
  cache: PlanCache;
  /** The uid of the namespace kube-system. Unset if the command line's user may not read that namespace. */
  clusterId?: string | undefined;
  /** Unset if the command line's user may not read the revision key. */
  revisionKey?: RevisionKey | undefined;
  /** Unset on the command line, whose user cannot ask about others. */
  author?: AuthorRights | undefined;
  /** Undefined for what has not been read. */
  objectAt(key: string): Observation | undefined;
  /** The deployment tool that also managed the copy which was deleted here. Only a watch can tell. */
  formerToolAt?(key: string): string | undefined;
  /** The key of the CR with this uid. */
  ownerWithUid(uid: string): string | undefined;
  /** The objects whose markers name this CR. */
  copiesOf(ownerKey: string): Iterable<Place>;
  /** The CRs that name this object as their source. */
  readersOf(key: string): Iterable<Reader>;
  /** The stubs that make this request, or another replicator's copies that have this origin. */
  annotatedWith?(requestOrOrigin: string): Iterable<Place>;
  /** How many more copies this CR may make on that namespace's MAX_COPIES_PER_NAMESPACE. Unset means any number. */
  roomForCopies?(namespace: string): number | 'unknown';
  /** The new targets that the syncer has no memory for. The plan leaves them out, and the status says so. */
  overQuota?: ReadonlyMap<string, Target> | undefined;
}

export interface PlanInputs {
  intent: Intent;
  view: ClusterView;
  now: number;
  /**
   * Whether no edit of the spec's targets is still being carried out. A copy that is no target then lost its place
   * through a change of its namespace's labels.
   */
  hasSameReach?: boolean;
  /** Whether the content is the one that replaces revoked revisions. */
  replacesRevoked?: boolean;
}

/** Why the CR may write no copy at all, not even from a stored revision. */
export function whyNotServed(
  { owner }: Intent,
  { namespaces, author }: Pick<ClusterView, 'namespaces' | 'author'>,
): Explanation | undefined {
  if (!namespaces.get(owner.namespace)?.isOutbox) return author?.obstacle;
  const message = `its namespace, ${owner.namespace}, is an outbox, where no CR is served; move it to another`;
  return { reason: 'NamespaceIsOutbox', message, stalls: true };
}
