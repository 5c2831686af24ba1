// Puts a case through the code of the webhook and of the syncer, in their order and with their turns. Nothing is sent anywhere.

import * as core from '../../src/core/index.ts';
import { readSources } from '../../src/read-sources.ts';
import { keyOf } from '../../src/shared/api/address.ts';
import { steeringOf } from '../../src/shared/api/approval.ts';
import { laterProblems } from '../../src/shared/api/interpret.ts';
import { TooCostly } from '../../src/shared/api/job.ts';
import { kindNamed } from '../../src/shared/api/kinds/index.ts';
import { hasManagedLabel } from '../../src/shared/api/markers.ts';
import { namespaceOf } from '../../src/shared/api/targets.ts';
import { Environment } from '../../src/shared/environment.ts';
import { AnnotationIndex } from '../../src/syncer/cache/annotations.ts';
import { Compactor } from '../../src/syncer/cache/compact.ts';
import { MemoryQuotas } from '../../src/syncer/cache/memory-quotas.ts';
import { PullSecrets } from '../../src/webhook/pull-secrets.ts';
import { parseReview, type Rule } from '../../src/webhook/review.ts';
import { copyGuardRule } from '../../src/webhook/rules/copy-guard.ts';
import { defaultsRule } from '../../src/webhook/rules/defaults.ts';
import { podRule } from '../../src/webhook/rules/pods.ts';
import { Recorder } from '../../src/webhook/rules/records.ts';
import { specRule } from '../../src/webhook/rules/spec.ts';
import { readWebhookSettings } from '../../src/webhook/settings.ts';
import { LONG_ACCOUNT, podOf } from '../../test/support/hostile.ts';
import { type Case, fleetOf, HOME, VARIABLES } from './case.ts';
import type { Bench } from './meter.ts';

const { policy, guards } = readWebhookSettings(
  new Environment({ ...VARIABLES, METRIC_QUERIES: '{"errors": "errors"}' }),
);
const tenant = { namespace: HOME, key: 'fuzz' };
/** As the syncer's observer has them, under the chart's memory limit. */
const [MOST_TARGETS, QUICKLY_PLANNED_BYTES] = [65_536, 256 * 1024];
/** Each write is a turn of its own, so a few tell as much as all. */
const [PASSES, WRITES] = [3, 10];

/** A case as it comes off the wire, so that parsing counts and nothing is shared with the generator. */
export function onTheWire(it: Case) {
  const stored = (object) =>
    Buffer.from(
      JSON.stringify({ ...object, metadata: { ...object.metadata, uid: 'uid', resourceVersion: '1', generation: 1 } }),
    );
  return {
    resource: stored(it.resource),
    twins: it.twins,
    objects: [it.source, ...it.others].map(stored),
    namespaces: new Map(
      [...it.namespaces, ...fleetOf(it)].map(({ metadata }: any, index) => [
        metadata.name,
        { ...namespaceOf(metadata), serial: index + 1 },
      ]),
    ),
  };
}
export type Wire = ReturnType<typeof onTheWire>;
const parse = (bytes: Buffer) => JSON.parse(bytes.toString());

export async function webhook(
  { resource, twins, objects, namespaces }: Wire,
  { processor, step, keep }: Bench,
): Promise<string> {
  const authorize = async () => true;
  const context = {
    policy,
    guards,
    namespaces,
    authorize,
    processor,
    listSpecs: () => [],
    recorder: new Recorder(authorize, Date.now),
  };
  const review = (name: string, rule: Rule, kind: string, object: Buffer | string, old?: Buffer) => {
    const head = JSON.stringify({
      uid: 'a',
      kind: { kind },
      namespace: HOME,
      operation: old ? 'UPDATE' : 'CREATE',
      userInfo: { username: 'a' },
    });
    const body = Buffer.from(
      `{"request":${head.slice(0, -1)},"object":${String(object)},"oldObject":${String(old ?? null)}}}`,
    );
    return step(name, () => rule(parseReview(body)));
  };

  const guard = copyGuardRule({ ...policy, ...guards, authorize, isTerminating: async () => false, clock: Date.now });
  for (const object of objects.slice(0, 3))
    await review('guard copies', guard, 'ConfigMap', String(object).replace('"uid"', '"name2"'), object);

  const { kind } = await step('parse', () => parse(resource));
  const validate = specRule({ ...context, countResources: async () => 0, recorder: undefined });
  const edited = String(resource).replace('"spec":{', '"spec":{"resyncPeriodSeconds":77,');
  const mutated = await review('mutate', defaultsRule(context), kind, resource);
  const decision = mutated.allowed ? await review('validate', validate, kind, resource) : mutated;
  if (!decision.allowed) return `denied: ${decision.message.includes('TooCostly') ? 'TooCostly' : decision.message}`;
  await review('mutate an edit', defaultsRule(context), kind, edited, resource);
  if (kind !== 'SharedResource') return 'admitted';

  const pullSecrets = new PullSecrets(policy, processor, async () => parse(resource));
  keep(pullSecrets);
  for (let serial = 0; serial <= twins; serial++) {
    const twin = (object) => ({
      ...object,
      metadata: { ...object.metadata, name: `twin-${serial}`, uid: `${serial}` },
    });
    await step('watch pull secrets', () => pullSecrets.changed(twin(parse(resource))));
  }
  const pods = podRule({
    pullSecrets,
    findNamespace: async (name) => namespaces.get(name),
    findAccount: async () => undefined,
  });
  await review('admit a pod', pods, 'Pod', JSON.stringify(podOf(HOME, LONG_ACCOUNT)));
  return 'admitted';
}

export async function syncer(wire: Wire, bench: Bench): Promise<string> {
  const { processor, step, keep } = bench;
  const compute = <Result>(name: string, work: () => Result) => step(name, () => processor.run(tenant, work));
  // With no namespace to list, the index needs no client.
  const index = new AnnotationIndex(
    undefined!,
    { ...policy, allowedNamespaces: [] },
    { sourceChanged() {}, stubChanged() {}, isFilled: () => false },
    new MemoryQuotas().entries,
    undefined!,
  );
  await index.fill();
  keep(index);
  const [stored, copies] = [new Map<string, Buffer>(), [] as core.Place[]];
  for (const bytes of wire.objects) {
    await step('index an object', () => {
      const { kind, metadata } = parse(bytes);
      const place = core.placeOf(kind, metadata);
      index.event(kind, metadata, true);
      stored.set(place.key, bytes);
      if (hasManagedLabel(metadata)) copies.push(place);
    });
  }

  let { resource } = wire;
  const annotated = [...index.generatedKeys()].map((key) => index.sourceFor(key)!)[0];
  if (annotated) {
    const document = await step('read a source', () => core.Document.of(parse(stored.get(keyOf(annotated.source))!)));
    const reader = new core.AnnotationReader();
    const generated = await compute('read annotations', () => reader.read(annotated, document, policy));
    if (generated.outcome === 'freeze') return generated.why.reason;
    if (generated.outcome === 'sync') resource = Buffer.from(JSON.stringify(generated.resource));
  }
  const declaration = await step('declare', () => {
    const object = parse(resource);
    return core.declare(kindNamed(object.kind)!, object, policy);
  });
  keep(declaration);
  const { intent } = declaration;
  try {
    if (!intent || (await compute('patterns', () => laterProblems(intent))).length > 0) return 'InvalidSpec';
    return await passes(declaration, { namespaces: wire.namespaces, stored, copies, index }, bench);
  } catch (error) {
    if (error instanceof TooCostly) return 'TooCostly';
    throw error;
  }
}

async function readStoredSources(intent, stored: Map<string, Buffer>, { step }: Bench) {
  let bytes = 0;
  const sources = await readSources(intent, undefined, policy, {
    select: async (source) => {
      const names: string[] = [];
      for (const [key, json] of stored) {
        if (!key.startsWith(`${source.kind}/${source.namespace}/`)) continue;
        const { metadata } = await step('select a source', () => parse(json));
        if (core.isSelected(intent, source, metadata, policy)) names.push(metadata.name);
      }
      return names;
    },
    read: async ({ key }) => {
      const document = await step('read a source', () => stored.has(key) && core.Document.of(parse(stored.get(key)!)));
      if (document) bytes += document.size;
      return document || 'missing';
    },
    readRetentionSecret: async () => 'missing',
    ask: (_, question) => step('ask a source', question),
  });
  return { ...sources, bytes };
}

async function passes(
  declaration: core.Declaration,
  { namespaces, stored, copies, index },
  bench: Bench,
): Promise<string> {
  const { processor, step, keep } = bench;
  const compute = <Result>(name: string, work: () => Result) => step(name, () => processor.run(tenant, work));
  const [intent, now] = [declaration.intent!, Date.now()];
  const [seen, compactor] = [new Map<string, core.Observation>(), new Compactor()];
  const view: core.ClusterView = {
    policy,
    namespaces,
    cache: new core.PlanCache(),
    revisionKey: new core.RevisionKey(Buffer.alloc(32)),
    objectAt: (key) => seen.get(key) ?? 'absent',
    copiesOf: () => copies,
    annotatedWith: (request) => index.annotatedWith(request),
    readersOf: () => [],
    ownerWithUid: () => undefined,
  };
  const sources = await readStoredSources(intent, stored, bench);
  const observed = {
    view,
    sources,
    steering: await step('steering', () => steeringOf(declaration.object.metadata.annotations)),
    revisions: new Map<number, core.Reading>(),
    workloads: core.NO_WORKLOADS,
    samples: new Map(),
    failures: new Map(),
    done: new Set<string>(),
    fingerprint: (checksum: string) => checksum,
  };
  keep(observed);

  const finder = view.cache.targetsOf(intent, policy);
  const unmatched = await compute('match', () => finder.unmatched(namespaces));
  let found = 0;
  await processor.each(tenant, unmatched, (each) => (found += finder.match(each).length) <= MOST_TARGETS);
  const targets = await compute('find targets', () => core.findTargets(intent, view, MOST_TARGETS));
  if (targets.size > MOST_TARGETS) return 'TooManyTargets';
  for (const key of targets.keys())
    if (stored.has(key))
      await step('read a target', () => seen.set(key, compactor.compact(core.observeObject(parse(stored.get(key))))));

  let [state, status]: [core.State | undefined, any] = [undefined, {}];
  for (let pass = 0; pass < PASSES; pass++) {
    await compute('own content', () => core.ownContent(intent, observed, now));
    const content = await compute('served content', () => core.servedContent(intent, observed, state, now));
    if (
      sources.bytes + stored.size * QUICKLY_PLANNED_BYTES > 2 * QUICKLY_PLANNED_BYTES ||
      content.payload?.slots.length
    )
      await step('prepare', () =>
        processor.each(tenant, [...targets.values()], core.prepareToPlan({ intent, view, now }, content)),
      );
    const { actions, nextState, report } = await compute('decide', () => core.decide(intent, observed, state, now));
    state = nextState;
    status = await step('status', () => core.statusOf(declaration, report, status, undefined, now));
    for (const { revision, ...rest } of actions.storeRevisions) {
      const address = core.revisionAddress(policy.productNamespace, intent.owner, revision);
      const text = await step('store a revision', () => JSON.stringify(core.encodeRevision(address, intent, rest)));
      await step('read a revision', () => observed.revisions.set(revision, core.Document.of(JSON.parse(text))));
    }
    for (const change of actions.deliveries.flatMap(({ changes }) => changes).slice(0, WRITES)) {
      await step('write', () => core.isWrite(change) && change.payload.whole().jsonTail);
      const outcome = core.outcomeOf(change, intent.owner, 1, now);
      seen.set(change.place.key, core.isPresent(outcome) ? compactor.compact(outcome) : outcome);
    }
    if (!core.hasActions(actions)) break;
  }
  const [stalled, ready] = ['Stalled', 'Ready'].map((type) => status.conditions.find((each) => each.type === type));
  return (stalled ?? ready).reason;
}
