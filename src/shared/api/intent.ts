import type { Labels, OwnerReference } from '../kube/objects.ts';
import type { Address, Reference } from './address.ts';
import type { Selector } from './selector.ts';

/** What a CR asks for, in terms common to the three kinds. Nothing past the adapters asks which kind it was. */
export interface Intent {
  owner: Owner;
  /** Of the CR. Unset while it is being admitted. */
  generation?: number | undefined;
  source: Address;
  reach: Reach;
  projection: Projection;
  merge: boolean;
  /** False if it only fills objects that exist. */
  creates: boolean;
  onConflict: 'skip' | 'overwrite';
  /** What becomes of a copy when its target is dropped or the CR is deleted. */
  onRemoval: 'delete' | 'release';
  onSourceMissing: 'keep' | 'delete';
  authorization: 'author' | 'consent';
  suspended: boolean;
  resyncSeconds: number | undefined;
  metadata: CopyMetadata;
  legacyMarkers: LegacyMarkers;
  strategy: Strategy;
  historyLimit: number;
  pinnedRevision: number | undefined;
}

export interface Owner extends Reference {
  /** Empty while the CR is being admitted. */
  readonly uid: string;
}

export interface TargetEntry {
  /** A name in `Reach.named`, a glob in `Reach.globs`. */
  namespace: string;
  name: string;
  /** The field that asked for it, for messages. */
  path: string;
}

export interface Reach {
  named: readonly TargetEntry[];
  globs: readonly TargetEntry[];
  /** Its copies have the source's name. */
  selector: Selector | undefined;
  /** Names and globs that the selector and the globs pass over. */
  excluded: readonly string[];
}

/** Which keys of the source a copy gets, and under what names. */
export interface Projection {
  /** Unset means all. */
  include: readonly string[] | undefined;
  exclude: readonly string[];
  renames: readonly (readonly [from: string, to: string])[];
}

export interface CopyMetadata {
  labels: Labels;
  annotations: Labels;
  inheritLabels: readonly string[];
  inheritAnnotations: readonly string[];
}

/** The markers of one kind, which the operator that its users come from wrote too. */
export interface LegacyMarkers {
  /** Together, these two show that an object was written for this CR. */
  labels: Labels;
  signature: Labels;
  annotations: Labels;
  checksumAnnotation?: string;
  timeAnnotation?: string;
  /** With one, the garbage collector removes the copy when the CR goes. */
  ownerReference?: OwnerReference;
}

export interface Wave {
  name: string;
  namespaceSelector: Selector;
  pauseSeconds?: number;
}

export interface HealthGate {
  timeoutSeconds: number;
  onFailure: 'rollback' | 'halt';
}

export interface Strategy {
  /** In namespaces. Infinite for `immediate`. */
  batchSize: number;
  intervalSeconds: number;
  waves: readonly Wave[];
  restartWorkloads: boolean;
  gate: HealthGate | undefined;
}
