// Random sources, specs and obstacles go through several edits. Before each, `plan` says what will happen; afterwards
// the test works out what did, from the objects alone. SEED picks other cases.
import { expect } from 'chai';
import fc from 'fast-check';
import { kube } from '../../support/cluster.ts';
import { conditionOf } from '../../support/invariants.ts';
import { configMap, copyIn, namespace, P, propagate, secret, share } from '../../support/objects.ts';
import { caughtUp, reasonsOf, recordWrites, unique, untilStatus } from '../../support/scenario.ts';
import { workload } from '../../support/workloads.ts';
import { apply, jsonOf, reader } from './command.ts';

const SEED = Number(process.env.SEED ?? 1);
const [CASES, EDITS, PLACES] = [24, 3, 4];
const KEYS = ['a', 'b', 'c'];

const sometimes = (arbitrary, odds = 3) =>
  fc.oneof({ arbitrary, weight: 1 }, { arbitrary: fc.constant(undefined), weight: odds - 1 });
const data = fc.dictionary(fc.constantFrom(...KEYS), fc.constantFrom('1', '2'), { minKeys: 1, noNullPrototype: true });
const wish = fc.record({
  named: fc.subarray([...Array(PLACES + 1).keys()]),
  tier: fc.constantFrom('x', 'y'),
  selects: fc.boolean(),
  include: sometimes(fc.subarray(KEYS, { minLength: 1 })),
  renameKeys: sometimes(fc.constantFrom({ a: 'z' }, { a: 'b' }), 4),
  merge: sometimes(fc.constant(true)),
  conflictPolicy: fc.constantFrom('skip', 'overwrite'),
  deletes: fc.boolean(),
  suspend: sometimes(fc.constant(true), 6),
  batchSize: fc.integer({ min: 1, max: 3 }),
  restartWorkloads: fc.boolean(),
});
const story = fc.record({
  shape: fc.constantFrom('SharedResource/Secret', 'SharedResource/ConfigMap', 'ConfigPropagation/ConfigMap'),
  data,
  wish,
  obstacles: fc.array(sometimes(fc.record({ data, immutable: sometimes(fc.constant(true)) })), {
    minLength: PLACES,
    maxLength: PLACES,
  }),
  watched: fc.record({ place: fc.nat(PLACES - 1), key: fc.constantFrom(...KEYS) }),
  edits: fc.array(fc.oneof(fc.record({ data }), fc.record({ wish })), { minLength: EDITS, maxLength: EDITS }),
});

function resourceFor(shape, source, places, { named, tier, selects, include, merge, deletes, ...rest }) {
  const { renameKeys, conflictPolicy, suspend, batchSize, restartWorkloads } = rest;
  const strategy = { type: 'rolling', batchSize, intervalSeconds: 0, restartWorkloads };
  const common = { renameKeys, conflictPolicy, suspend, strategy };
  const matchLabels = { [source.metadata.namespace]: tier };
  if (shape.startsWith('ConfigPropagation'))
    return propagate(source, matchLabels, { ...common, dataKeys: include, prune: deletes });
  return share(
    source,
    named.map((index) => places[index] ?? 'not-there'),
    {
      ...common,
      namespaceSelector: selects || named.length === 0 ? { matchLabels } : undefined,
      syncPolicy: { mode: merge ? 'merge' : 'copy', keys: include && { include } },
      deletionPolicy: deletes ? 'delete' : 'orphan',
    },
  );
}

function whatHappened(before, after) {
  if (before?.metadata.resourceVersion === after?.metadata.resourceVersion) return undefined;
  if (!after) return { action: 'delete' };
  if (after.metadata.annotations?.[`${P}released-from`]) return { action: 'release' };
  const isManaged = after.metadata.labels?.[`${P}managed`] !== undefined;
  if (!isManaged && before.metadata.annotations[`${P}displaced-to`]) return { action: 'restore' };
  const [old, now] = [before?.data ?? {}, { ...after.data }];
  // A plan lists a key that a merge gives up as removed, and adds that a saved value takes its place.
  const merged = (object) => object?.metadata.annotations?.[`${P}keys`]?.split(',');
  if (before?.metadata.annotations?.[`${P}displaced-to`] && before.metadata.labels?.[`${P}managed`] && merged(after))
    for (const key of merged(before) ?? Object.keys(old)) if (!merged(after).includes(key)) delete now[key];
  const keys = {
    added: Object.keys(now).filter((key) => !(key in old)),
    changed: Object.keys(now).filter((key) => key in old && old[key] !== now[key]),
    removed: Object.keys(old).filter((key) => !(key in now)),
  };
  if (!before) return { action: 'create', keys };
  if (before.metadata.uid !== after.metadata.uid) return { action: 'replace', keys };
  return { action: isManaged ? 'update' : 'withdraw', keys };
}

async function stateOf(places) {
  const kinds = (ns) => [secret(ns, ''), configMap(ns, ''), workload('Deployment', ns, '')];
  const objects = (await Promise.all(places.flatMap(kinds).map((ref) => kube.list(ref)))).flat();
  return new Map(objects.map((each) => [`${each.kind}/${each.metadata.namespace}/${each.metadata.name}`, each]));
}

const STANDSTILLS = ['skip', 'conflict', 'wait', 'hold'];

describe(`plan predicts what the syncer then does (SEED=${SEED})`, () => {
  it('in every action, key, reason, restart and the order of batches', async function () {
    this.timeout(300_000);
    const home = unique('home');
    const places = Array.from({ length: PLACES }, () => unique('place'));
    const labelled = (shift) =>
      places.map((name, index) => namespace(name, { labels: { [home]: 'xyx'[(index + shift) % 3] } }));
    await apply([namespace(home), ...labelled(0)]);
    const cases = fc.sample(story, { seed: SEED, numRuns: CASES, unbiased: true }).map((each, index) => {
      const build = each.shape.endsWith('Secret') ? secret : configMap;
      const source = build(home, `case-${index}`, each.data);
      return {
        ...each,
        build,
        source,
        name: source.metadata.name,
        resource: resourceFor(each.shape, source, places, each.wish),
      };
    });
    await Promise.all(
      cases.flatMap(({ build, name, obstacles, watched, source }) => {
        const valueFrom = {
          [source.kind === 'Secret' ? 'secretKeyRef' : 'configMapKeyRef']: { name, key: watched.key },
        };
        const options = { container: { env: [{ name: 'V', valueFrom }] }, spec: { replicas: 0 } };
        const inTheWay = obstacles.flatMap((each, at) =>
          each ? build(places[at], name, each.data, { immutable: each.immutable }) : [],
        );
        return [workload('Deployment', places[watched.place], name, options), ...inTheWay].map((each) =>
          kube.create(each),
        );
      }),
    );
    const env = await reader();
    const seen = new Set<string>();

    async function check(round, input) {
      const [before, { resources }] = await Promise.all([stateOf(places), jsonOf('plan -f -', { input, env })]);
      const writes = recordWrites('secrets', 'configmaps');
      await apply(input);
      await caughtUp();
      const statuses = await Promise.all(
        cases.map(({ resource }) =>
          untilStatus(resource, (_, live) => expect(conditionOf(live, 'Progressing').status).to.equal('False')),
        ),
      );
      const [after, written] = [await stateOf(places), writes()];

      for (const [index, { name, source, watched }] of cases.entries()) {
        const steps = resources.find((each) => each.name === name)?.steps;
        const about = `${round}, ${name}: ${JSON.stringify(statuses[index].spec)}\n${JSON.stringify(steps)}`;
        for (const ns of places) {
          const { action = 'none', keys } = steps?.find((step) => step.namespace === ns) ?? {};
          const predicted = ['none', ...STANDSTILLS].includes(action) ? undefined : { action, ...(keys && { keys }) };
          const key = `${copyIn(ns, source).kind}/${ns}/${name}`;
          expect(whatHappened(before.get(key), after.get(key)), `${ns} in ${about}`).to.deep.equal(predicted);
          seen.add(action);
        }
        const deployment = `Deployment/${places[watched.place]}/${name}`;
        const restarted = after.get(deployment).metadata.generation > before.get(deployment).metadata.generation;
        expect(steps?.flatMap(({ restarts = [] }) => restarts) ?? [], about).to.deep.equal(
          restarted ? [deployment] : [],
        );
        if (restarted) seen.add('restart');

        const reasons = reasonsOf(statuses[index]);
        for (const { action, reason, namespace: ns } of steps ?? []) {
          if (STANDSTILLS.includes(action) && reason !== 'PendingRemoval') expect(reasons[ns], about).to.equal(reason);
        }
        const batches = written
          .filter((write) => write.name === name)
          .sort((a, b) => a.time - b.time)
          .map((write) => steps.find((step) => step.namespace === write.namespace).batch ?? 0);
        expect(batches, `the order in ${about}`).to.deep.equal(batches.toSorted((a, b) => a - b));
      }
    }

    await check('creation', [...cases.map(({ source }) => source), ...cases.map(({ resource }) => resource)]);
    for (let edit = 0; edit < EDITS; edit++) {
      const input = cases.map(({ edits, build, name, shape, source }) =>
        edits[edit].data ? build(home, name, edits[edit].data) : resourceFor(shape, source, places, edits[edit].wish),
      );
      await check(`edit ${edit}`, input);
      if (edit === 1) await check('relabelling', labelled(1));
    }
    expect([...seen]).to.include.members(['create', 'update', 'delete', 'release', 'skip', 'wait', 'restart']);
  });
});
