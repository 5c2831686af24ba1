import type { Intent } from '../../shared/api/intent.ts';
import { interventionsIn } from '../../shared/api/interventions.ts';
import { LONE, loneSource, sourceLabel } from '../../shared/api/sources.ts';
import type { Condition, Status, SyncedTarget } from '../../shared/api/status.ts';
import { timestamp } from '../../shared/time.ts';
import type { Declaration } from '../declaration.ts';
import type { SourceContent } from '../plan/source.ts';
import type { Explanation, Plan } from '../plan/verdict.ts';
import { originOf } from '../revisions/upstream.ts';
import { writeState } from '../stored.ts';
import { orNothing } from '../stored-values.ts';
import { certificatesStatusOf } from './certificates.ts';
import { condition, judgeConditions, type UndatedCondition } from './conditions.ts';
import { type Finding, findingsOf, inListingOrder } from './findings.ts';
import type { Report } from './report.ts';

const MOST_LISTED = 50;

function namedTargets(plan: Plan, findings: readonly Finding[]): SyncedTarget[] {
  const byKey = new Map(findings.map((finding) => [finding.place.key, finding]));
  return plan.targets
    .filter(({ place }) => place.named)
    .map(({ place: { key, namespace, name } }) => {
      const finding = byKey.get(key);
      return { namespace, name, synced: !finding, error: finding && `${finding.reason}: ${finding.message}` };
    });
}

function sourceStatus(intent: Intent, { read }: SourceContent): Pick<Status, 'source' | 'sources'> {
  const lone = loneSource(intent);
  const isPlain = lone?.as === LONE && intent.output.data.length === 0 && !lone.upstream;
  const sources = read.map((object) => {
    const {
      source: { as },
      place: { kind, name },
      document: { metadata },
    } = object;
    const { namespace = '', resourceVersion = '' } = metadata;
    return { as, kind, namespace, name, resourceVersion, ...originOf(object) };
  });
  return { source: sourceLabel(intent), sources: isPlain ? undefined : orNothing(sources) };
}

function stamped(
  undated: readonly UndatedCondition[],
  { object }: Declaration,
  previous: Status,
  now: number,
): Condition[] {
  return undated.map((each) => {
    const unchanged = previous.conditions?.find(({ type, status }) => type === each.type && status === each.status);
    const lastTransitionTime = unchanged?.lastTransitionTime ?? timestamp(now);
    return { ...each, observedGeneration: object.metadata.generation, lastTransitionTime };
  });
}

export function rolloutStatusOf({
  content,
  state,
  intent,
  wait,
  notRolledBack,
  newerContentWaits,
  lackingReplacement = [],
}: Report): Status['rollout'] {
  const copies = lackingReplacement.map(({ namespace, name }) => `${namespace}/${name}`).sort();
  return (
    state &&
    writeState(state, {
      isSuspended: intent?.suspended,
      wait,
      isRollbackStuck: !!notRolledBack?.length,
      newerContentWaits,
      sourceDiffersFromPin: content.differsFromSources,
      replacementMissing:
        copies.length > 0 ? { count: copies.length, copies: copies.slice(0, MOST_LISTED) } : undefined,
    })
  );
}

/**
 * The whole status. With the same report and no write, the result equals `previous`, so that no status update is sent.
 */
export function statusOf(
  declaration: Declaration,
  report: Report,
  previous: Status,
  wroteAt: number | undefined,
  now: number,
): Status {
  const { kind, object } = declaration;
  const { intent, content, plan } = report;
  const findings = findingsOf(report);
  const [targets, leftovers] = [inListingOrder(findings.targets), inListingOrder(findings.leftovers)];
  const listed = inListingOrder([...targets.slice(0, MOST_LISTED), ...leftovers]).slice(0, MOST_LISTED);

  const syncedCount = plan.targets.length - targets.length;
  const firstSync = syncedCount > 0 ? timestamp(now) : undefined;
  return {
    observedGeneration: object.metadata.generation,
    ...(intent && sourceStatus(intent, content)),
    // Keep the old version while newer content waits. A pipeline that waits for its own edit would otherwise take the
    // end of an older revision's rollout for success.
    observedSourceVersion: (report.newerContentWaits && previous.observedSourceVersion) || content.version,
    sourceNamespaces: orNothing((report.author ?? previous).sourceNamespaces ?? []),
    observedIntervention: interventionsIn(object.metadata.annotations).at(-1)?.serial,
    // Pods go on getting their pull secret while a source is missing.
    secretType: intent?.pullSecretFor.length ? (content.payload?.type ?? previous.secretType) : undefined,
    certificates: certificatesStatusOf(report, previous.certificates),
    targetCount: plan.targets.length,
    syncedCount,
    heldCount: plan.targets.filter(({ action }) => action === 'hold').length || undefined,
    overQuotaCount: report.overQuota?.size,
    outOfSyncCount: targets.length + leftovers.length,
    outOfSync: orNothing(
      listed.map(({ place: { namespace, name }, reason, message }) => ({ namespace, name, reason, message })),
    ),
    syncedTargets: kind.listsTargets ? orNothing(namedTargets(plan, targets)) : undefined,
    lastSyncTime: wroteAt === undefined ? (previous.lastSyncTime ?? firstSync) : timestamp(wroteAt),
    // Without a valid spec there is no rollout to judge, and the stored one waits for the spec to be mended.
    rollout: rolloutStatusOf(report) ?? previous.rollout,
    conditions: stamped(judgeConditions(report, targets, leftovers), declaration, previous, now),
  };
}

/**
 * The status after a pass that came to no decision, or could not store one. Ready turns false, since the content may
 * have changed.
 */
export function failedStatusOf(declaration: Declaration, error: Explanation, previous: Status, now: number): Status {
  const kept = (type: string): Condition | undefined => previous.conditions?.find((each) => each.type === type);
  const stalled = previous.observedGeneration === declaration.object.metadata.generation ? kept('Stalled') : undefined;
  const undated = [
    condition('Ready', false, error),
    condition('Progressing', false, error),
    condition('Degraded', true, error),
    kept('SourceFound') ?? condition('SourceFound', undefined, error),
    ...(stalled ? [stalled] : []),
  ];
  return {
    targetCount: 0,
    syncedCount: 0,
    outOfSyncCount: 0,
    ...previous,
    observedGeneration: declaration.object.metadata.generation,
    conditions: stamped(undated, declaration, previous, now),
  };
}
