// Things that are allowed and probably not meant. kubectl shows them; each should fit 120 characters.

import { isGlob, matchesGlob } from '../../shared/api/glob.ts';
import { counted, listSome } from '../../shared/api/names.ts';
import { inheritsAnnotation, inheritsLabel } from '../../shared/api/other-tools.ts';
import {
  isAllowed,
  mayWriteIn,
  type Namespaces,
  picksNamespaces,
  resolveTargets,
  type Target,
} from '../../shared/api/targets.ts';
import type { Policy } from '../../shared/settings.ts';
import { shortWarning } from '../review.ts';
import { wideOpenFields } from './guards.ts';
import type { SpecChange } from './spec-change.ts';

const MOST_WARNINGS = 10;

function* findWarnings(
  { intent, previous }: SpecChange,
  targets: ReadonlyMap<string, Target>,
  namespaces: Namespaces,
  policy: Policy,
): Iterable<string> {
  if (previous && intent.onRemoval === 'delete') {
    // A copy where the new spec lacks consent is released instead.
    const dropped = [...resolveTargets(previous, namespaces, policy).values()].filter(
      ({ key, namespace, unreachable }) => {
        const found = namespaces.get(namespace);
        return found && !unreachable && !targets.has(key) && mayWriteIn(intent, found, policy);
      },
    );
    const where = listSome([...new Set(dropped.map(({ namespace }) => namespace))].sort());
    if (dropped.length > 0) yield `this change deletes ${counted(dropped.length, 'copy', 'copies')}, in ${where}`;
  }
  if (intent.strategy.restartWorkloads && !policy.workloadRestarts) {
    yield 'spec.strategy.restartWorkloads: nothing rolls out until the chart value workloadRestarts is turned on';
  }
  for (const path of wideOpenFields(intent))
    yield `${path}: is wide open; it does not narrow the namespaces, now or in future`;

  const { inheritLabels, inheritAnnotations } = intent.metadata;
  for (const key of inheritLabels.filter((each) => !isGlob(each) && !inheritsLabel([each], each)))
    yield `spec.copyMetadata.inheritLabels: never inherited, since it tracks ownership: ${key}`;
  for (const key of inheritAnnotations.filter((each) => !isGlob(each) && !inheritsAnnotation([each], each)))
    yield `spec.copyMetadata.inheritAnnotations: never inherited, since it is a tool's own: ${key}`;

  const { selector, globs, named, excluded } = intent.reach;
  if (excluded.length > 0 && !picksNamespaces(intent))
    yield 'spec.excludeNamespaces: has no effect; it applies only to a selector and to globs';
  if (
    selector &&
    resolveTargets({ ...intent, reach: { ...intent.reach, globs: [], named: [] } }, namespaces, policy).size === 0
  ) {
    yield 'spec.namespaceSelector: matches no namespace now';
  }
  const reached = [...targets.values()];
  for (const { namespace: glob, path } of globs) {
    if (!reached.some(({ namespace }) => matchesGlob(glob, namespace)))
      yield `${path}.namespace: matches no namespace now`;
  }
  for (const namespace of new Set([intent.source, ...named].map((each) => each.namespace))) {
    if (!isAllowed(namespace, policy)) yield `namespace ${namespace} is outside ALLOWED_NAMESPACES`;
  }
}

export function warningsAbout(...facts: Parameters<typeof findWarnings>): string[] {
  const warnings: string[] = [];
  for (const warning of findWarnings(...facts)) {
    warnings.push(shortWarning(warning));
    if (warnings.length === MOST_WARNINGS) break;
  }
  return warnings;
}
