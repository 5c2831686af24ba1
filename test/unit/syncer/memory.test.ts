import { expect } from 'chai';
import { marked } from '../../../src/core/plan/marks.ts';
import { observeObject } from '../../../src/core/plan/observed.ts';
import { plan } from '../../../src/core/plan/plan.ts';
import { namespaceOf, TargetFinder } from '../../../src/shared/api/targets.ts';
import { Compactor, isHeldWeakly } from '../../../src/syncer/cache/compact.ts';
import { MemoryBudget, MemoryUse } from '../../../src/syncer/memory.ts';
import { Pass } from '../../../src/syncer/pass.ts';
import { assessSource, documentOf, intentOf, policyOf, Scene } from '../core/fixtures.ts';

const many = (count: number, prefix: string, value = 'x') =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`${prefix}${index}`, value]));

describe('what is kept between passes', () => {
  it('is taken from the namespace that has the most, the oldest first', () => {
    const memoryBudget = new MemoryBudget(100);
    const tenants = ['a1', 'b1', 'b2', 'b3', 'b4'].map((key) => ({ namespace: key[0], key }));
    for (const tenant of tenants) {
      const holdings = new MemoryUse();
      holdings.add({}, 22);
      memoryBudget.set(tenant, holdings);
    }
    expect(tenants.filter((each) => memoryBudget.get(each)).map(({ key }) => key)).to.deep.equal([
      'a1',
      'b2',
      'b3',
      'b4',
    ]);
  });
});

describe('a compact copy', () => {
  const annotations = many(1000, 'note-', 'x'.repeat(100));
  const intent = intentOf({ copyMetadata: { annotations } });
  const verdictOn = (edit: object) => {
    const scene = new Scene(['a']);
    const [{ marks }] = scene.plan(intent, { k: 'v' }).targets as any[];
    const metadata = marked({ namespace: 'a', name: 'app' }, marks, 1, 0);
    const object = { metadata: { ...metadata, annotations: { ...metadata.annotations, ...edit } }, data: { k: 'v' } };
    const compact = new Compactor().compact(observeObject(object));
    const inputs = scene.inputs(intent);
    const view = { ...inputs.view, objectAt: () => compact };
    const [verdict] = plan({ ...inputs, view }, assessSource(intent, documentOf({ k: 'v' }), view)).targets;
    return [verdict.action, isHeldWeakly(compact)];
  };

  it('is small, and still tells whether it has what copyMetadata gives it', () => {
    expect(verdictOn({})).to.deep.equal(['none', false]);
    expect(verdictOn({ theirs: 'y'.repeat(100_000) })).to.deep.equal(['none', false]);
    expect(verdictOn({ 'note-500': 'edited' })).to.deep.equal(['update', false]);
  });

  it('counts once in a pass with its equals, and is refused when too many differ', () => {
    const compactor = new Compactor();
    const holding = (prefix: string) =>
      compactor.compact(observeObject({ metadata: { name: 'app' }, data: many(2000, prefix) }));
    const pass = new Pass({ growTo: () => true, end() {} }, () => false);
    expect(pass.keepTarget(holding('same'))).to.equal(true);
    const { bytes } = pass.memory;
    expect([pass.keepTarget(holding('same')), pass.memory.bytes]).to.deep.equal([true, bytes]);

    const huge = () => ({ ...holding('same'), keys: {}, sharedBytes: 25 * 2 ** 20 }) as any;
    expect([huge(), huge(), huge(), holding('same')].map((each) => pass.keepTarget(each))).to.deep.equal([
      true,
      true,
      false,
      true,
    ]);
  });
});

describe('finding targets', () => {
  const namespaces = new Map();
  const put = (name, serial, labels = {}) => namespaces.set(name, { ...namespaceOf({ name, labels }), serial });

  it('matches each version of a namespace once, the misses too', () => {
    const finder = new TargetFinder(
      intentOf({ targets: [], namespaceSelector: { matchLabels: { in: 'yes' } } }),
      policyOf(),
    );
    const countMatches = () => {
      const { length } = finder.unmatched(namespaces);
      finder.find(namespaces);
      return length;
    };
    put('a', 1, { in: 'yes' });
    put('b', 2);
    expect([countMatches(), countMatches()]).to.deep.equal([2, 0]);
    put('a', 3);
    put('b', 4, { in: 'yes' });
    expect([countMatches(), [...finder.find(namespaces).keys()]]).to.deep.equal([2, ['ConfigMap/b/app']]);
  });

  it('ends early when there are too many', () => {
    for (let index = 0; index < 100; index++) put(`n${index}`, 10 + index);
    const targets = Array.from({ length: 10 }, (_, index) => ({ namespace: 'n*', name: `copy-${index}` }));
    expect(new TargetFinder(intentOf({ targets }), policyOf()).find(namespaces, [], 25).size).to.equal(30);
  });
});
