import { type DataKind, keyOf, parseKey, type Reference } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { RESTART, RESTARTED_FOR } from '../../shared/api/markers.ts';
import { WORKLOAD_KINDS, type WorkloadKind, type WorkloadObject } from '../../shared/kube/resources.ts';
import { templateHash } from '../hashes.ts';
import { type Health, healthOf } from './health.ts';
import { type Use, usesOf } from './usage.ts';

/** What a rollout needs to know of a Deployment, a StatefulSet or a DaemonSet. */
export interface Workload extends Reference<WorkloadKind> {
  key: string;
  uid: string;
  /** The value of the annotation that restarts it. */
  mark: string | undefined;
  optsOutOfRestarts: boolean;
  /** Changes with its pod template. */
  template: string;
  health: Health;
  uses: readonly Use[];
  /** A paused Deployment takes the annotation, and restarts only when it is resumed. */
  isPaused: boolean;
  /** Whether an operator owns it, and so may take a restart back. */
  hasController: boolean;
}

/** The objects that a workload is asked about. */
export interface CopyNames {
  kind: DataKind;
  /** Unset means any, as a stub may have. */
  names: ReadonlySet<string> | undefined;
}

export function copyNamesOf({ output, reach }: Intent): CopyNames {
  return {
    kind: output.kind,
    names: reach.pulls ? undefined : new Set([output, ...reach.named, ...reach.globs].map(({ name }) => name)),
  };
}

/** Only its uses of those copies are kept, so that what else its pods use costs no memory. */
export function workloadOf(kind: WorkloadKind, object: WorkloadObject, copies: CopyNames): Workload {
  const { namespace = '', name = '', uid = '', ownerReferences = [], annotations } = object.metadata ?? {};
  const { spec, metadata } = object.spec?.template ?? {};
  return {
    kind,
    namespace,
    name,
    key: keyOf({ kind, namespace, name }),
    uid,
    mark: metadata?.annotations?.[RESTARTED_FOR],
    optsOutOfRestarts: [annotations, metadata?.annotations].some(
      (each) => each?.[RESTART]?.trim().toLowerCase() === 'false',
    ),
    template: templateHash(object.spec?.template),
    health: healthOf(kind, object),
    uses: usesOf(spec, copies.kind).filter((use) => copies.names?.has(use.name ?? '') ?? true),
    isPaused: object.spec !== undefined && 'paused' in object.spec && object.spec.paused === true,
    hasController: ownerReferences.some(({ controller }) => controller),
  };
}

export function parseWorkload(key: string): Reference<WorkloadKind> | undefined {
  const reference = parseKey(key);
  const kind = WORKLOAD_KINDS.find((each) => each === reference?.kind);
  return reference && kind && { ...reference, kind };
}
