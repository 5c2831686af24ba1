import type { Reader } from '../../shared/api/consent.ts';
import type { Intent } from '../../shared/api/intent.ts';
import type { Namespaces } from '../../shared/api/targets.ts';
import type { Policy } from '../../shared/settings.ts';
import type { RevisionKey } from '../content/revision-key.ts';
import type { PlanCache } from './cache.ts';
import type { Observation } from './observed.ts';
import type { Place } from './verdict.ts';

/** The cluster as far as it is known. Planning reads nothing else. */
export interface ClusterView {
  policy: Policy;
  namespaces: Namespaces;
  cache: PlanCache;
  /** Unset for a user of the command line who may not read it. */
  revisionKey?: RevisionKey | undefined;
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
  /** How many more copies this CR may make under MAX_COPIES_PER_NAMESPACE. Unset means any number. */
  roomForCopies?(ownerKey: string): number;
}

export interface PlanInputs {
  intent: Intent;
  view: ClusterView;
  now: number;
  /** Whether the copies that the spec has dropped are dealt with, so that any other was dropped by its namespace's labels. */
  hasSameReach?: boolean;
  /** Whether the content is the one that replaces revoked revisions. */
  replacesRevoked?: boolean;
}
