import { changedKeys, isWrite, type Place } from '../../core/index.ts';
import { describe } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { sharedResource } from '../../shared/api/kinds/shared-resource.ts';
import { SHARE_WITH } from '../../shared/api/markers.ts';
import { listSome, quote } from '../../shared/api/names.ts';
import { describeProblem } from '../../shared/api/schema.ts';
import { UsageError } from '../../shared/errors.ts';
import type { Guards } from '../../webhook/index.ts';
import { maxTargetsProblems, strictSelectorProblems } from '../../webhook/index.ts';
import { Cluster } from '../cluster/cluster.ts';
import { readInstallation } from '../cluster/installation.ts';
import { readPlan } from '../cluster/observe.ts';
import { Snapshot } from '../cluster/snapshot.ts';
import { EXIT, type Exit } from '../exit.ts';
import type { ClusterOptions, OutputOptions } from '../options.ts';
import type { Shell } from '../shell.ts';
import { type Copy, descendsFrom, type Source, takeCensus, type Warn } from './census.ts';
import { freeName, type Manifest, manifestOf } from './draft.ts';
import { printMigration } from './print.ts';
import { draftTakeover, isSanctioned } from './takeover.ts';

/** Reports whatever the CR would not do, or would change, given all the other new CRs. Returns its targets. */
async function rehearse(snapshot: Snapshot, intent: Intent, guards: Guards, warn: Warn): Promise<Place[]> {
  const { plan, gaps } = await readPlan(snapshot, intent);
  // Without reading a copy there is no telling whether it is safe to overwrite.
  if (gaps.length > 0) throw new UsageError(`your rights fall short: ${gaps.join('; ')}`);
  const places = plan.targets.map(({ place }) => place);
  for (const problem of [...strictSelectorProblems(intent, guards), ...maxTargetsProblems(intent, places, guards)])
    warn(intent.owner, describeProblem(problem));
  for (const verdict of plan.targets) {
    if ('reason' in verdict)
      warn(verdict.place, `will not be written by ${describe(intent.owner)}: ${verdict.message}`);
    const keys = isWrite(verdict) && verdict.observed ? changedKeys(verdict) : [];
    if (keys.length > 0) warn(verdict.place, `differs from its source, and gets its ${listSome(keys.map(quote))}`);
  }
  return places;
}

/** Declares the CRs in the snapshot, so that later ones avoid their names and their sources. */
async function migrateSource(
  snapshot: Snapshot,
  source: Source,
  all: readonly Copy[],
  warn: Warn,
): Promise<Manifest[]> {
  const copies = all.filter((copy) => descendsFrom(copy, source) && isSanctioned(copy, source, snapshot));
  const successor = snapshot
    .readersOf(source.place.key)
    .find(({ owner }) => owner.kind === sharedResource.kind && copies.every(({ taken }) => taken));
  if (successor) {
    warn(source.place, `is left out, since ${describe(successor.owner)} shares it already`);
    return [];
  }
  const drafts = await draftTakeover(
    snapshot,
    source,
    copies.filter(({ taken }) => !taken),
    warn,
  );
  const isPulled = copies.some(({ pulls }) => pulls) || drafts.length === 0;
  if (isPulled && [...source.sharings.values()].some(({ mayPull }) => mayPull))
    warn(
      source.place,
      `lets namespaces ask for a copy; new ones will need a target, or ${SHARE_WITH} and a CR of their own`,
    );
  else if (drafts.length === 0) warn(source.place, 'has no targets, and gets no CR');
  return drafts.map((draft) => {
    const manifest = manifestOf(draft, freeName(snapshot, draft));
    snapshot.declare(sharedResource, manifest);
    return manifest;
  });
}

function whyLeft({ source, tool, pulls }: Copy): string {
  const from = source === undefined ? 'a source' : quote(source);
  const why = pulls ? 'is missing or does not allow it' : 'is missing or cannot be shared there';
  return `is ${tool.name}'s copy of ${from} that ${why}; it stays as it is, and gets no more updates`;
}

/** Sends nothing but GETs. It reads the whole cluster; `-n` picks the sources. */
export async function migrate({ env, terminal }: Shell, options: ClusterOptions & OutputOptions): Promise<Exit> {
  const cluster = new Cluster(options, env);
  const { policy, guards, caveat } = await readInstallation(cluster.client, env);
  const snapshot = await Snapshot.take(cluster, policy, []);
  if (snapshot.unlisted.size > 0) {
    const kinds = [...snapshot.unlisted].map((kind) => `${kind}s`).sort();
    throw new UsageError(`your rights fall short: you may not list ${kinds.join(', ')} across the cluster`);
  }
  const warnings = new Set(caveat ? [caveat] : []);
  const warn: Warn = (about, message) => void warnings.add(`${describe(about).replace(' /', ' ')}: ${message}`);
  const isPicked = (namespace: string | undefined): boolean => !options.namespace || namespace === options.namespace;
  const census = await takeCensus(cluster, snapshot.namespaces, (about, message) => {
    if (isPicked(about.namespace)) warn(about, message);
  });

  const sources = census.sources.filter(({ place }) => isPicked(place.namespace));
  const manifests: Manifest[] = [];
  for (const source of sources) manifests.push(...(await migrateSource(snapshot, source, census.copies, warn)));
  const served = new Set<string>();
  for (const { intent, object } of snapshot.resources.values()) {
    if (!intent || !manifests.some((manifest) => manifest === object)) continue;
    for (const place of await rehearse(snapshot, intent, guards, warn)) {
      if (served.has(place.key)) warn(place, 'is a target of several CRs, and the first keeps it; remove the others');
      served.add(place.key);
    }
  }
  for (const copy of census.copies.filter(({ taken, place }) => !taken && !served.has(place.key))) {
    if (isPicked(copy.source?.split('/')[0]) || sources.some((source) => descendsFrom(copy, source)))
      warn(copy.place, whyLeft(copy));
  }

  const tools = [...new Set(sources.flatMap(({ sharings }) => [...sharings.keys()].map(({ name }) => name)))];
  printMigration(terminal, { tools, manifests, warnings: [...warnings] }, options.output ?? 'yaml');
  return EXIT.ok;
}
