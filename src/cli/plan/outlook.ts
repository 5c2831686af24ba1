// Which CRs an input concerns, and what each would do given what the others do.

import { checksumOf } from '../../core/content/content.ts';
import { marked, released, unmarked } from '../../core/plan/marks.ts';
import { type Observation, ourKeysIn } from '../../core/plan/observed.ts';
import { type Change, isRemoval, isWrite } from '../../core/plan/verdict.ts';
import { describe, keyOf } from '../../shared/api/address.ts';
import type { Intent, Owner } from '../../shared/api/intent.ts';
import { listSome, quote } from '../../shared/api/names.ts';
import { pickedNames, resolveTargets } from '../../shared/api/targets.ts';
import type { Declaration } from '../../syncer/cache/custom-resources.ts';
import type { Snapshot } from '../cluster/snapshot.ts';
import type { Terminal } from '../terminal/terminal.ts';
import { forecast } from './forecast.ts';
import type { SpecChange, Staging } from './staging.ts';
import { isChange, type Step } from './step.ts';

export interface ResourceOutlook {
  kind: string;
  namespace: string;
  name: string;
  spec: SpecChange;
  source: string;
  revision: number | undefined;
  steps: Step[];
}

export interface Outlook {
  /** Whether any CR or copy would change. */
  changed: boolean;
  /** False where the user's rights fell short. */
  complete: boolean;
  resources: ResourceOutlook[];
}

/** What another CR would find at the place afterwards. Of a written copy it would look only at the owner. */
function aftermath(change: Change, owner: Owner): Observation {
  if (isWrite(change)) {
    const { place, marks, payload } = change;
    const metadata = marked({ namespace: place.namespace, name: place.name }, marks, 0, 0);
    return { metadata, immutable: false, type: payload.type, digests: payload.digests, checksum: payload.checksum };
  }
  const { action, observed } = change;
  if (action === 'delete') return 'absent';
  if (action === 'release') return { ...observed, metadata: released(observed.metadata, owner) };
  const ours = new Set(ourKeysIn(observed));
  const digests = new Map([...observed.digests].filter(([key]) => !ours.has(key)));
  return { ...observed, metadata: unmarked(observed.metadata), digests, checksum: checksumOf(observed.type, digests) };
}

function isConcerned(
  intent: Intent,
  { namespaces, policy }: Snapshot,
  staging: Staging,
  touched: Set<string>,
): boolean {
  return (
    touched.has(keyOf(intent.source)) ||
    [...resolveTargets(intent, namespaces, policy).keys()].some((key) => touched.has(key)) ||
    staging.namespaces.some(
      (namespace) =>
        intent.reach.named.some((entry) => entry.namespace === namespace.name) ||
        pickedNames(intent, namespace, policy).length > 0,
    )
  );
}

/** Changed CRs come first, since they may free a place that another is waiting for. */
const TURNS = ['changed', 'new', 'unchanged', undefined];

export async function lookAhead(
  live: Snapshot,
  staged: Snapshot,
  staging: Staging,
  terminal: Terminal,
): Promise<Outlook> {
  const turnOf = ({ key }: Declaration): number => TURNS.indexOf(staging.resources.get(key));
  const touched = new Set(staging.objects);
  const resources: ResourceOutlook[] = [];
  let complete = true;
  for (const declaration of [...staged.resources.values()].sort((a, b) => turnOf(a) - turnOf(b))) {
    const { key, owner, intent } = declaration;
    const spec = staging.resources.get(key);
    if (!intent || !(spec || isConcerned(intent, staged, staging, touched))) continue;

    const { source, revision, steps, changes, gaps, missingKeys } = await forecast(live, staged, declaration, intent);
    for (const change of changes) staged.see(change.place, aftermath(change, owner));
    for (const { place } of changes.filter(isRemoval)) touched.add(place.key);
    for (const gap of gaps) terminal.warn(`${describe(owner)}: ${gap}`);
    if (missingKeys.length > 0)
      terminal.warn(`${describe(owner)}: the source has no key ${listSome(missingKeys.map(quote), 10)}`);
    if (intent.pinnedRevision !== undefined && staging.objects.has(source))
      terminal.warn(`${describe(owner)}: it is pinned to revision ${intent.pinnedRevision}, and ignores its source`);
    complete &&= gaps.length === 0;
    const { kind, namespace, name } = owner;
    resources.push({ kind, namespace, name, spec: spec ?? 'unchanged', source, revision, steps });
  }
  const changed = resources.some(({ spec, steps }) => spec !== 'unchanged' || steps.some(isChange));
  return { changed, complete, resources };
}
