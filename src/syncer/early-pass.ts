// Passes before the syncer has listed every CR and every copy. Such a pass reads its targets one by one, and knows of
// no copy elsewhere. Every CR gets another pass once the lists are complete.
import { type ClusterView, type Declaration, showsNoLeftovers } from '../core/index.ts';
import { REVOKED } from '../shared/api/markers.ts';
import type { Target } from '../shared/api/targets.ts';
import { NEVER } from '../shared/time.ts';
import type { CustomResourceCache } from './cache/custom-resources.ts';
import type { Resource } from './resource.ts';

/** Ends an early pass that needs the complete lists. */
export class TooEarly extends Error {}

/** About how long it takes to read one target by itself. */
const READ_MS = 3;

/**
 * When the CR may have its first early pass. It waits for the lists as long as that pass would take to read its targets.
 * So a list that is nearly complete is not slowed by thousands of reads, and a list that takes minutes is not awaited.
 */
export function earlyPassAt(resources: CustomResourceCache, key: string, leadingSince: number): number {
  const summary = resources.all.get(key);
  if (!summary || !resources.isKeptCurrent(summary)) return NEVER;
  return leadingSince + (summary.status.targetCount ?? 0) * READ_MS;
}

/** Whether nothing that the pass decides or reports depends on stubs, or on copies outside the targets. */
export function mayPassEarly(declaration: Declaration | undefined): boolean {
  if (!declaration?.intent) return false;
  const { intent, object } = declaration;
  const { status = {} } = object;
  const { rollout, targetCount = 0, syncedCount = 0, outOfSyncCount = 0 } = status;
  const { deletionTimestamp, annotations } = object.metadata;
  const isRevoking =
    annotations?.[REVOKED] !== undefined && annotations[REVOKED] !== String(rollout?.revocation?.revision);
  if (deletionTimestamp || isRevoking || intent.isGenerated || intent.reach.pulls) return false;
  return rollout ? showsNoLeftovers(intent, status) : syncedCount + outOfSyncCount <= targetCount;
}

/**
 * False only if every target that the stored status counts is still a target. Comparing the numbers would not do, since
 * one namespace may have left while another joined. A target is recognised by its copy, or by its entry in the status.
 */
export function mayHaveLostTarget(
  { declaration, status }: Resource,
  targets: ReadonlyMap<string, Target>,
  view: Pick<ClusterView, 'copiesOf'>,
): boolean {
  const { targetCount = 0, outOfSyncCount = 0, outOfSync = [] } = status;
  const copies = new Set([...view.copiesOf(declaration.key)].map(({ key }) => key));
  const listed = new Set(outOfSync.map(({ namespace, name }) => `${namespace}/${name}`));
  const recognised = [...targets.values()].filter(
    ({ key, namespace, name }) => copies.has(key) || listed.has(`${namespace}/${name}`),
  ).length;
  const unlisted = Math.min(outOfSyncCount - outOfSync.length, targets.size - recognised);
  return recognised + unlisted < targetCount;
}
