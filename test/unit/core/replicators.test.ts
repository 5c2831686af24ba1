import { expect } from 'chai';
import fc from 'fast-check';
import { includesNamespace, readReplication } from '../../../src/core/index.ts';
import { kubed, reflector, reflectorPush, replicator } from '../../support/replicators.ts';
import { SEED } from './fixtures.ts';

const LABELS = { a: { env: 'a' }, ab: { env: 'b', tier: '1' }, ba: { env: '' }, c: { false: 'x' } };
const ALL = 'a ab ba c';

const read = ({ metadata }, rest = {}) =>
  readReplication({ kind: 'Secret', metadata: { namespace: 'home', name: 'db', ...metadata }, ...rest })[0];
const membersOf = (set) =>
  set &&
  Object.entries(LABELS)
    .flatMap(([name, labels]) => (includesNamespace(set, { name, labels }) ? name : []))
    .join(' ');
const causesOf = ({ problems }) => problems.map(({ cause }) => cause).join(' ');
const titleOf = ({ metadata }) =>
  JSON.stringify(metadata.annotations)
    .replaceAll(/"[\w.]+\.(com|de)\//g, '"')
    .slice(0, 200);

const [ALLOWED, AUTO] = ['reflection-allowed-namespaces', 'reflection-auto-namespaces'];
const listed = (list) => reflectorPush({ [AUTO]: list });
const selected = (selector) => reflectorPush({ [`${AUTO}-selector`]: selector });
const to = (list) => replicator({ 'replicate-to': list });
const matching = (selector) => replicator({ 'replicate-to-matching': selector });

/** Undefined is no such role at all, and '' a role that reaches nobody. */
type Row = [annotated: any, reach: string | undefined, causes?: string];

function table(rows: Row[], setOf) {
  for (const [annotated, reach, causes = ''] of rows) {
    it(`${titleOf(annotated)}, ${reach ? `reaches ${reach}` : 'reaches nobody'}${causes && `, ${causes}`}`, () => {
      const replication = read(annotated);
      expect([membersOf(setOf(replication)), causesOf(replication)]).to.deep.equal([reach, causes]);
    });
  }
}
const pushes = (rows: Row[]) => table(rows, ({ push }) => push?.to);

describe('where Reflector pushes', () => {
  pushes([
    [reflectorPush(), ALL],
    [reflectorPush({ 'reflection-allowed': ' tRue\u0085' }), ALL],
    [reflectorPush({ 'reflection-allowed': '\uFEFFtrue' }), undefined, 'malformed ignored'],
    [reflectorPush({ 'reflection-auto-enabled': '1' }), undefined, 'malformed'],
    [reflector({ 'reflection-auto-enabled': 'true' }), undefined, 'ignored'],
    [reflectorPush({ reflects: 'other/db' }), undefined, 'ignored'],
    [listed(' '), ALL],
    [listed(','), ''],
    [listed(' a , c,'), 'a c'],
    [listed('A'), ''],
    [listed('a.*'), 'a ab'],
    [listed('a|ab'), 'a'],
    [listed('ab|a'), 'a ab'],
    [listed('a.*?'), 'a'],
    [listed('*'), '', 'malformed'],
    [listed('a,*'), '', 'malformed'],
    [listed('(?!a).*'), 'ba c'],
    [listed('(?!b)(a|ab),c'), 'c', 'unsupported'],
    [listed('.*(?<!c),c'), 'c', 'unsupported'],
    [listed('[a-z-[b]]*,c'), '', 'unsupported'],
    [listed('[[:alpha:]]+'), '', 'unsupported'],
    [selected(' '), ALL],
    [selected(','), '', 'malformed'],
    [selected('env=a,'), 'a'],
    [selected('env=a,env=b'), 'ab'],
    [selected('env in (a),env=b'), ''],
    [selected('env in (a,)'), 'a'],
    [selected('env != a, !tier'), 'ba c'],
    [selected('env notin ()'), '', 'malformed'],
    [selected('tier>0'), '', 'malformed'],
    [reflectorPush({ [AUTO]: 'c', [`${AUTO}-selector`]: ' ' }), 'c'],
    [reflectorPush({ [AUTO]: 'c', [`${AUTO}-selector`]: 'env==a' }), 'a c'],
    [reflectorPush({ [AUTO]: 'c', [`${AUTO}-selector`]: '=' }), 'c', 'malformed'],
    [reflectorPush({ [AUTO]: '*', [`${AUTO}-selector`]: 'env' }), '', 'malformed ignored'],
    [reflectorPush({ [ALLOWED]: 'a.*,c', [`${AUTO}-selector`]: 'env' }), 'a ab'],
  ]);
});

describe('where kubernetes-replicator pushes', () => {
  pushes([
    [to(''), ''],
    [to(' a , c'), 'a c'],
    [to('a|c'), 'a ab c'],
    [to('c|a'), 'a ba c'],
    [to('*'), ALL],
    [to('[[:alpha:]]'), 'a c'],
    [to('(,c'), 'c', 'malformed'],
    [to('(?!c).*'), '', 'malformed'],
    [to('a{1,2}'), ''],
    [to(`c,${'a{1000}'.repeat(30)}`), 'c', 'unsupported'],
    [to(`c,${'a?'.repeat(600)}`), 'c', 'unsupported'],
    [matching(''), ALL],
    [matching('env=a,'), '', 'malformed'],
    [matching('env=a,env=b'), ''],
    [matching('env notin ()'), 'a ab c'],
    [matching('env in (a,)'), 'a ba'],
    [matching('env='), 'ba'],
    [matching('env in(a, b),tier'), 'ab'],
    [matching('env\u00A0=a'), '', 'malformed'],
    [matching('env in (a'), '', 'malformed'],
    [matching('tier>0'), '', 'unsupported'],
    [replicator({ 'replicate-to': 'c', 'replicate-to-matching': 'tier' }), 'ab c'],
    [replicator({ 'replicate-to': 'c', 'replicate-from': 'other/db' }), undefined, 'ignored'],
    [replicator({ 'replicate-to': 'c', 'replicate-from': '' }), undefined, 'malformed ignored'],
    [
      replicator({ 'replicate-to': 'c', 'replicate-once': 'true', 'strip-annotations': 'true' }),
      'c',
      'unknown unknown',
    ],
  ]);
});

describe('where kubed pushes', () => {
  pushes([
    [kubed({ sync: '' }), ALL],
    [kubed({ sync: 'true' }), ALL],
    [kubed({ sync: 'True' }), ''],
    [kubed({ sync: 'true ' }), ''],
    [kubed({ sync: 'false' }), 'c'],
    [kubed({ sync: '*' }), '', 'malformed'],
    [kubed({ 'sync-contexts': 'other' }), undefined, 'ignored'],
  ]);
});

describe('who may pull', () => {
  const allowing = (allowed, list = '.*') =>
    replicator({ 'replication-allowed': allowed, 'replication-allowed-namespaces': list });
  table(
    [
      [reflector({ 'reflection-allowed': 'TRUE' }), ALL],
      [reflector({ 'reflection-allowed': 'false' }), undefined],
      [reflector({ 'reflection-allowed': 'true', reflects: 'other/db', [`${ALLOWED}-selector`]: 'tier' }), 'ab'],
      [allowing('T'), ALL],
      [allowing('0'), undefined],
      [allowing('tRue'), undefined, 'malformed'],
      [allowing(' true'), undefined, 'malformed'],
      [allowing('true', ''), ''],
      [replicator({ 'replication-allowed': 'true' }), ''],
    ],
    ({ pullableFrom }) => pullableFrom,
  );
});

describe('whose stub or copy an object is', () => {
  const source = { namespace: 'a', name: 'db' };
  const originLabels = (namespace) => ({
    labels: { 'kubed.appscode.com/origin.namespace': namespace, 'kubed.appscode.com/origin.name': 'db' },
  });
  const rows: [annotated: any, roles: object, causes?: string][] = [
    [reflector({ reflects: ' a / db ', 'auto-reflects': 'False' }), { pullsFrom: source }],
    [reflector({ reflects: 'db' }), {}, 'malformed'],
    [
      reflector({ reflects: 'a/db', 'auto-reflects': 'True', 'reflected-version': '7' }),
      { copyOf: { source, sourceVersion: '7' } },
    ],
    [replicator({ 'replicate-from': 'a/db', 'replicated-at': 'then' }), { pullsFrom: source }],
    [replicator({ 'replicate-from': 'db' }), {}, 'malformed'],
    [replicator({ 'replicate-from': 'a/db ' }), {}, 'malformed'],
    [replicator({ 'replicated-at': 'then', 'replicated-from-source': 'a/db' }), { copyOf: {} }, 'unknown'],
    [replicator({ 'replicated-at': 'then', 'replicate-to-matching': '' }), {}],
    [kubed({}, originLabels('a')), { copyOf: { source } }],
    [
      kubed({ origin: JSON.stringify({ ...source, resourceVersion: '7' }) }),
      { copyOf: { source, sourceVersion: '7' } },
    ],
    [kubed({ origin: 'null' }), {}],
    [kubed({ sync: '' }, originLabels('home')), {}],
  ];
  for (const [annotated, roles, causes = ''] of rows) {
    it(`${titleOf(annotated)}, is ${Object.keys(roles).join() || 'neither'}`, () => {
      const { pullsFrom, copyOf, ...rest } = read(annotated);
      expect([JSON.parse(JSON.stringify({ pullsFrom, copyOf })), causesOf(rest)]).to.deep.equal([roles, causes]);
    });
  }
});

describe("other replicators' annotations", () => {
  it('say what a push copies besides the data', () => {
    const copied = (annotated) =>
      Object.entries(read(annotated).push).flatMap(([key, value]) => (value === true ? key : []));
    const pushing = (rest) => replicator({ 'replicate-to': 'a', ...rest });
    expect(copied(reflectorPush())).to.deep.equal([]);
    expect(copied(kubed({ sync: '' }))).to.deep.equal(['copiesLabels', 'copiesAnnotations']);
    expect(copied(pushing({ 'keep-owner-references': 'True' }))).to.deep.equal(['copiesLabels']);
    expect(copied(pushing({ 'keep-owner-references': 'true', 'strip-labels': 'false' }))).to.deep.equal([
      'copiesOwnerReferences',
    ]);
  });

  it("on a Helm release's Secret, count for all but Reflector", () => {
    const reachOf = (annotated) => membersOf(read(annotated, { type: 'helm.sh/release.v1' }).push?.to);
    expect([reflectorPush(), to('a'), kubed({ sync: '' })].map(reachOf)).to.deep.equal([undefined, 'a', ALL]);
  });

  it('on a Role, are unsupported where the tool would have copied it', () => {
    const onRole = [to('a'), kubed({ sync: '' })].map((annotated) => read(annotated, { kind: 'Role' }));
    expect(onRole.map((each) => [each.push, causesOf(each)])).to.deep.equal([
      [undefined, 'unsupported'],
      [undefined, 'ignored'],
    ]);
  });

  it('that would backtrack for ever, are answered', () => {
    for (const annotated of [to('(a*)*b'), listed('(a*)*b')])
      expect(includesNamespace(read(annotated).push.to, { name: 'a'.repeat(63), labels: {} })).to.equal(false);
  });

  it('of any length, give a bounded number of problems', () => {
    expect(read(to(Array.from({ length: 30_000 }, (_, n) => `(${n}`).join())).problems).to.have.length.below(110);
  });

  it('whatever their text, are read without throwing', () => {
    const unit = fc.constantFrom(...'ab ,=!()[]{}*+?|\\^$.-/1:<'.split(''), ' in ', '(?');
    fc.assert(
      fc.property(fc.string({ unit }), fc.constantFrom(listed, selected, to, matching), (text, annotate) => {
        expect(membersOf(read(annotate(text)).push.to)).to.be.a('string');
      }),
      SEED,
    );
  });
});
