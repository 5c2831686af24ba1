// What the syncer would do for one CR.

import type { SourceContent } from '../../core/plan/source.ts';
import { type Change, isWrite } from '../../core/plan/verdict.ts';
import { keyOf } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import type { Rollout } from '../../shared/api/status.ts';
import { tolerate } from '../../shared/kube/api-error.ts';
import type { Declaration } from '../../syncer/cache/custom-resources.ts';
import { begin } from '../../syncer/rollout/begin.ts';
import { bringsNewContent, mayRestartIn } from '../../syncer/rollout/restarts.ts';
import { findingsOf } from '../../syncer/status/findings.ts';
import { Workloads } from '../../syncer/workloads/workloads.ts';
import type { Snapshot } from '../cluster/snapshot.ts';
import { supplyFor, survey } from '../cluster/survey.ts';
import { inNamespaceOrder } from '../status/targets.ts';
import { type Scheduled, schedule } from './schedule.ts';
import { isChange, type Step, stepForChange, stepForStandstill } from './step.ts';

export interface Forecast {
  source: string;
  revision: number | undefined;
  missingKeys: readonly string[];
  steps: Step[];
  changes: Change[];
  gaps: string[];
}

/** Fingerprints are keyed, so a user cannot compute one. It is enough to know whether the content stays the same. */
async function fingerprintOf({ payload }: SourceContent, live: Snapshot, key: string): Promise<string | undefined> {
  if (!payload) return undefined;
  const { intent, object } = live.resources.get(key) ?? {};
  const served = intent && (await supplyFor(live, intent)).payload;
  return (served?.checksum === payload.checksum && object?.status?.rollout?.progress.fingerprint) || 'another';
}

/** Undefined if the user may not list the workloads there. */
async function restartsFor(
  { cluster, policy }: Snapshot,
  intent: Intent,
  rollout: Rollout | undefined,
  { change, revision = 0 }: Scheduled,
): Promise<string[] | undefined> {
  if (!rollout || !isWrite(change) || !mayRestartIn(intent, change.place.namespace, policy)) return [];
  if (!bringsNewContent(change, revision, rollout)) return [];
  const affected = await new Workloads(cluster.client).affectedBy(change, intent, revision).catch(tolerate(403));
  return affected?.map(({ workload }) => workload);
}

/** `live` is the cluster as it is, and `staged` as it would be with the input applied. */
export async function forecast(
  live: Snapshot,
  staged: Snapshot,
  { key, object }: Declaration,
  intent: Intent,
): Promise<Forecast> {
  const leaving = object.metadata.deletionTimestamp !== undefined;
  const surveyed = await survey(staged, intent, { previous: live.resources.get(key)?.intent, leaving });
  const { plan, supply, gaps } = surveyed;
  const rollout = begin(object.status?.rollout, intent, await fingerprintOf(supply, live, key), Date.now());
  const { due, hindrance } = await schedule(staged, intent, rollout, surveyed);

  const steps = new Map<string, Step>();
  const findings = findingsOf(plan, { intent, rollout, hindrance, failures: new Map() });
  const found = new Map([...findings.targets, ...findings.leftovers].map((each) => [each.place.key, each]));
  const heldBack = hindrance ?? { reason: 'PendingRemoval', message: 'it stays while the rollout stands still' };
  for (const verdict of [...plan.targets, ...plan.leftovers])
    steps.set(verdict.place.key, stepForStandstill(verdict, found.get(verdict.place.key) ?? heldBack));
  const restarts = await Promise.all(due.map((each) => restartsFor(staged, intent, rollout, each)));
  for (const [index, each] of due.entries()) steps.set(each.change.place.key, stepForChange(each, restarts[index]));
  if (restarts.includes(undefined))
    gaps.push('you may not list the workloads in every target, so restarts are missing');

  const turnOf = (step: Step): number => step.batch ?? (isChange(step) ? 0 : Number.MAX_SAFE_INTEGER);
  return {
    source: keyOf(intent.source),
    revision: rollout?.revision,
    missingKeys: supply.payload?.missingKeys ?? [],
    steps: inNamespaceOrder([...steps.values()]).sort((a, b) => turnOf(a) - turnOf(b)),
    changes: due.map(({ change }) => change),
    gaps,
  };
}
