import { expect } from 'chai';
import { RESOURCES } from '../../../src/shared/kube/resources.ts';
import { authorProblems } from '../../../src/webhook/rules/author.ts';
import { defaultsRule } from '../../../src/webhook/rules/defaults.ts';
import { specRule } from '../../../src/webhook/rules/spec.ts';
import { MINIMAL, POLICY } from '../api/specs.ts';
import { contextFor, NAMESPACES, request, settingsFrom, specRequest } from './requests.ts';

const shared = (change = {}) => ({ ...MINIMAL.SharedResource, ...change });
const to = (...namespaces) => ({ targets: namespaces.map((namespace) => ({ namespace })) });
const selecting = (namespaceSelector) => ({ targets: undefined, namespaceSelector });
const TEAM = selecting({ matchLabels: { team: 'a' } });

function decide(review, variables = {}, authorize: any = async () => true, counts = { own: 0, total: 0 }): any {
  const { policy, guards } = settingsFrom(variables);
  return specRule({
    ...contextFor(policy),
    recorder: undefined,
    guards,
    namespaces: NAMESPACES,
    authorize,
    listSpecs: () => [],
    countResources: async (namespace) => (namespace ? counts.own : counts.total),
  })(review);
}
const decideShared = (change, before?, ...rest) =>
  decide(specRequest('SharedResource', shared(change), before && shared(before)), ...rest);

describe('the mutator', () => {
  const mutate: any = defaultsRule(contextFor(POLICY));

  it('a spec without its defaults, one patch; with them, none', async () => {
    const [{ path, value }] = (await mutate(specRequest('SharedResource', shared()))).patch;
    expect(path).to.equal('/spec');
    expect(await mutate(specRequest('SharedResource', value, shared()))).to.deep.equal({ allowed: true, warnings: [] });
  });

  it('a new CR, its finalizer, so that no deletion can come first', async () =>
    expect((await mutate(specRequest('SharedResource', shared()))).patch).to.deep.include({
      op: 'add',
      path: '/metadata/finalizers',
      value: ['sharedresource.platform.dev/finalizer'],
    }));

  it('a kind that is not ours, denied', async () => {
    expect((await mutate(specRequest('Pod', {}))).allowed).to.equal(false);
  });
});

describe('MAX_RESOURCES of 1,000', () => {
  const ask = (own, others, before?) =>
    decideShared({}, before, { MAX_RESOURCES: '1000' }, undefined, { own, total: own + others });
  for (const [own, others, allowed] of [
    [499, 0, true],
    [500, 0, false],
    [249, 500, true],
    [250, 500, false],
    [99, 5000, true],
    [100, 5000, false],
  ] as const) {
    it(`${own} CRs beside ${others} in other namespaces, one more is ${allowed ? 'admitted' : 'denied'}`, async () =>
      expect((await ask(own, others)).allowed).to.equal(allowed));
  }

  it('a namespace over the limit, can still edit its CRs', async () =>
    expect((await ask(900, 900, to('elsewhere'))).allowed).to.equal(true));
});

describe('an invalid stored spec', () => {
  const stored = { metadata: { name: 'db' }, spec: { typo: true } };
  for (const [operation, object] of Object.entries({ 'left alone': structuredClone(stored), deleted: null })) {
    it(`${operation}, passes both webhooks`, async () => {
      const review = request('SharedResource', object, stored);
      expect(await defaultsRule(contextFor(POLICY))(review)).to.deep.equal({ allowed: true });
      expect(await decide(review, {}, async () => false)).to.deep.equal({ allowed: true });
    });
  }
});

describe('STRICT_SELECTOR_GUARD', () => {
  const NAME = 'kubernetes.io/metadata.name';
  const where = (...all) =>
    selecting({ matchExpressions: all.map(([key, operator, ...values]) => ({ key, operator, values })) });
  for (const [condition, change, allowed] of [
    ['an empty selector', selecting({}), false],
    ['empty parts', selecting({ matchLabels: {}, matchExpressions: [] }), false],
    ['only exclusions', where(['a', 'NotIn', 'b'], ['c', 'DoesNotExist'], [NAME, 'Exists']), false],
    ['an exclusion and an In', where(['a', 'NotIn', 'b'], [NAME, 'In', 'away']), true],
    ['Exists on another label', where(['team', 'Exists']), true],
    ['matchLabels', TEAM, true],
    ['only wildcards', to('away', '*?'), false],
    ['a glob with a fixed part', to('a*'), true],
    ['an empty selector in a wave', { strategy: { waves: [{ name: 'rest', namespaceSelector: {} }] } }, true],
  ] as any[]) {
    it(`${condition}, ${allowed ? 'allowed' : 'denied'}`, async () => {
      expect((await decideShared(change, undefined, { STRICT_SELECTOR_GUARD: 'on' })).allowed).to.equal(allowed);
    });
  }
});

describe('ENFORCE_SOURCE_IMMUTABILITY', () => {
  const other = { source: { kind: 'Secret', name: 'other' } };
  for (const [condition, change, before, allowed] of [
    ['a new CR', other, undefined, true],
    ['another name', other, {}, false],
    ['another field', { suspend: true }, {}, true],
    ['mending an invalid spec', {}, { typo: true }, true],
    ['another name while mending', other, { typo: true }, false],
  ] as any[]) {
    it(`${condition}, ${allowed ? 'allowed' : 'denied'}`, async () => {
      expect((await decideShared(change, before, { ENFORCE_SOURCE_IMMUTABILITY: 'on' })).allowed).to.equal(allowed);
    });
  }
});

describe('MAX_TARGETS of 2', () => {
  for (const [condition, change, allowed] of [
    ['two namespaces, each reached twice', { ...TEAM, targets: [{ namespace: 'away*', name: 'other' }] }, true],
    ['a selector and a third by name', { ...TEAM, ...to('vault') }, false],
    ['three names that do not exist yet', to('x', 'y', 'z'), false],
  ] as any[]) {
    it(`${condition}, ${allowed ? 'allowed' : 'denied'}`, async () => {
      expect((await decideShared(change, undefined, { MAX_TARGETS: '2' })).allowed).to.equal(allowed);
    });
  }

  it('an author without the rights, not told how many namespaces match', async () => {
    const { message } = await decideShared(to('*'), undefined, { MAX_TARGETS: '2' }, async () => false);
    expect(message).to.include('AUTHORIZE_AUTHORS').and.not.include('MAX_TARGETS');
  });
});

describe('the rights that an author needs', () => {
  const CONSENT = { authorization: 'consent' };
  const writing = (where, plural = 'secrets') => [`create ${plural} ${where}/*`, ...leaving(where, plural)];
  const leaving = (where, plural = 'secrets') => ['update', 'delete'].map((verb) => `${verb} ${plural} ${where}/db`);
  const restarting = ['deployments', 'statefulsets', 'daemonsets'].map((plural) => `patch ${plural} away/*`);
  const reading = 'get secrets home/db';

  for (const [condition, kind, change, before, rights] of [
    ['a named target', 'SharedResource', {}, undefined, [reading, ...writing('away')]],
    ['a glob', 'SharedResource', to('a*'), undefined, [reading, ...writing('*')]],
    [
      'restarts',
      'SharedResource',
      { strategy: { restartWorkloads: true } },
      undefined,
      [reading, ...writing('away'), ...restarting],
    ],
    ['a dropped target', 'SharedResource', {}, to('vault'), [reading, ...writing('away'), ...leaving('vault')]],
    ['a dropped target whose namespace is gone', 'SharedResource', {}, to('gone'), [reading, ...writing('away')]],
    ['consent', 'SharedResource', CONSENT, undefined, [reading]],
    ['a selector', 'ConfigPropagation', {}, undefined, ['get configmaps vault/db', ...writing('*', 'configmaps')]],
    ['consent', 'ConfigPropagation', CONSENT, undefined, writing('home', 'configmaps')],
    ['a source elsewhere', 'SecretMirror', {}, undefined, ['get secrets vault/db', ...writing('home')]],
    ['consent', 'SecretMirror', CONSENT, undefined, writing('home')],
  ] as any[]) {
    it(`${kind}, ${condition}`, async () => {
      const asked = [];
      const review = specRequest(kind, { ...MINIMAL[kind], ...change }, before && { ...MINIMAL[kind], ...before });
      await decide(review, {}, async (_, { verb, resource, namespace = '*', name = '*' }) =>
        asked.push(`${verb} ${resource.plural} ${namespace}/${name}`),
      );
      expect(asked).to.have.members(rights);
    });
  }

  const thousand = to(...Array.from({ length: 1000 }, (_, index) => `n${index}`));
  for (const [condition, answer, most] of [
    ['an author with rights everywhere', true, 4],
    ['an author with none', false, 100],
  ] as any[]) {
    it(`1,000 targets and ${condition}, at most ${most} reviews`, async () => {
      let reviews = 0;
      const { allowed } = await decideShared(thousand, undefined, {}, async () => ++reviews && answer);
      expect(allowed).to.equal(answer);
      expect(reviews).to.be.at.most(most);
    });
  }

  it('one review of many fails, denied', async () => {
    const { message } = await decideShared(thousand, undefined, {}, async (_, { namespace }) => {
      if (namespace === 'n500') throw new Error('no answer');
      return namespace !== undefined;
    });
    expect(message).to.match(/could not be checked.*no answer/);
  });

  it('the deadline passes, denied with what to do', async () => {
    const rights = [{ verb: 'get', resource: RESOURCES.Secret, path: 'spec.source' }];
    const authorize: any = async (_user, _right, signal) => signal.throwIfAborted();
    const [{ message }] = await authorProblems(authorize, { username: 'a' }, rights, AbortSignal.abort());
    expect(message).to.include('did not answer 1 access review in time; try again, or name fewer targets');
  });
});

describe('warnings', () => {
  const DELETE = { deletionPolicy: 'delete' };
  const bundling = (from: string, retainSeconds?: number) => ({
    output: { data: [{ key: 'ca', certificates: { from: [from], ...(retainSeconds && { retainSeconds }) } }] },
  });
  for (const [condition, change, before, warnings, variables] of [
    ['a dropped target under delete', DELETE, TEAM, ['this change deletes 1 copy, in away-too']],
    [
      'a dropped target under orphan',
      {},
      { ...TEAM, ...DELETE },
      ["this change leaves 1 Secret behind, with today's values and no updates, in away-too"],
    ],
    [
      'pulls from anywhere',
      { pulls: {} },
      undefined,
      ['spec.pulls: is wide open; narrow it, unless every namespace, now and in future, should get a copy'],
    ],
    [
      'keys in mode copy',
      { syncPolicy: { mode: 'copy', keys: { include: ['a'] } } },
      undefined,
      [
        'spec.syncPolicy.keys: filters in mode copy too, so copies lose all other keys; remove it, or set mode to selective',
      ],
    ],
    [
      'a bundle that stops taking a key',
      bundling('source.new'),
      bundling('source'),
      [
        'spec.output.data[0]: loses the CAs of source at once, with no overlap; keep that source until nothing needs them',
      ],
    ],
    ['the same under retainSeconds', bundling('source.new', 60), bundling('source', 60), []],
    [
      'retainSeconds that is only now set',
      bundling('source', 60),
      bundling('source'),
      ['spec.output.data[0]: a CA that leaves before this change has rolled out is not retained, and gets no overlap'],
    ],
    ['a dropped target that never existed', DELETE, to('gone'), []],
    [
      'a move to consent, which releases',
      { ...TEAM, ...DELETE, authorization: 'consent' },
      TEAM,
      ['spec.namespaceSelector: matches no namespace now; check the labels'],
    ],
    [
      'a glob without a match',
      to('away', 'x*'),
      undefined,
      ['spec.targets[1].namespace: matches no namespace now; check the glob'],
    ],
    [
      'a glob of wildcards',
      to('*'),
      undefined,
      [
        'spec.targets[0].namespace: is wide open; narrow it, unless every namespace, now and in future, should get a copy',
      ],
    ],
    [
      'a target outside the installation',
      {},
      undefined,
      ['namespace away is outside ALLOWED_NAMESPACES; ask for it to be added'],
      { ALLOWED_NAMESPACES: 'home' },
    ],
    [
      'restarts that the installation cannot make',
      { strategy: { restartWorkloads: true } },
      undefined,
      ['spec.strategy.restartWorkloads: nothing rolls out until the chart value workloadRestarts is turned on'],
    ],
  ] as any[]) {
    it(`${condition}, ${warnings.length}`, async () => {
      expect((await decideShared(change, before, variables)).warnings).to.deep.equal(warnings);
    });
  }

  const wave = (name, matchLabels) => ({ name, namespaceSelector: { matchLabels } });
  const [teamA, nobody, everyone] = [wave('a', { team: 'a' }), wave('b', { team: 'b' }), wave('all', {})];
  const gated = (strategy = {}) => ({ strategy: { healthGate: {}, ...strategy } });
  const listing = (...namespaces) => ({ strategy: { waves: [{ name: 'listed', namespaces }] } });
  const [WHOLE, EMPTY] = ['healthGate: the first batch is every target', 'matches no target now'];
  for (const [condition, change, starts] of [
    ['a wave with a target', { strategy: { waves: [teamA] } }, []],
    ['a wave without', { strategy: { waves: [teamA, nobody] } }, [`waves[1]: ${EMPTY}`]],
    ['a wave whose targets an earlier one takes', { strategy: { waves: [everyone, teamA] } }, [`waves[1]: ${EMPTY}`]],
    [
      'a wave of namespaces that are no targets',
      { ...to('vault'), strategy: { waves: [teamA] } },
      [`waves[0]: ${EMPTY}`],
    ],
    ['a wave that lists a target', listing('aw*'), []],
    ['a wave that lists a target which does not exist yet', { ...to('later'), ...listing('later') }, []],
    [
      'a wave that lists no target',
      listing('vault'),
      [`waves[0]: ${EMPTY}, or only those of earlier waves; check the names`],
    ],
    [
      'a wave that lists and selects no target',
      { strategy: { waves: [{ ...nobody, namespaces: ['vault'] }] } },
      [`waves[0]: ${EMPTY}, or only those of earlier waves; check the names and labels`],
    ],
    [
      'a wave that lists more than targets',
      listing('away', 'vault', 'x*'),
      ['waves[0].namespaces: not a target now, or taken by an earlier wave: vault, x*'],
    ],
    [
      "a name that an earlier wave's glob takes",
      {
        ...to('away', 'vault'),
        strategy: {
          waves: [
            { name: 'first', namespaces: ['a*'] },
            { name: 'second', namespaces: ['away', 'vault'] },
          ],
        },
      },
      ['waves[1].namespaces: not a target now, or taken by an earlier wave: away'],
    ],
    [
      'pacing under immediate',
      { strategy: { type: 'immediate', batchSize: 1, intervalSeconds: 0 } },
      ['batchSize: has no effect', 'intervalSeconds: has no effect'],
    ],
    ['pacing without a type', { strategy: { batchSize: 1 } }, []],
    ['a gate under immediate', { ...TEAM, ...gated() }, [WHOLE]],
    ['a gate with a batch as large as the fleet', { ...TEAM, ...gated({ batchSize: 2 }) }, [WHOLE]],
    ['a gate with a smaller batch', { ...TEAM, ...gated({ batchSize: 1 }) }, []],
    ['a gate with a canary', { ...to('away', 'vault'), ...gated({ waves: [teamA] }) }, []],
    ['a gate whose canary is the fleet', { ...TEAM, ...gated({ waves: [teamA] }) }, [WHOLE]],
    ['a gate with an empty canary', { ...TEAM, ...gated({ waves: [nobody] }) }, [`waves[0]: ${EMPTY}`, WHOLE]],
    ['a gate on one namespace', gated(), []],
  ] as any[]) {
    it(`${condition}, ${starts.length}`, async () => {
      const { warnings } = await decideShared(change, undefined, { WORKLOAD_RESTARTS: 'on' });
      expect(warnings).to.have.length(starts.length);
      for (const [index, start] of starts.entries())
        expect(warnings[index])
          .to.include(`spec.strategy.${start}`)
          .and.not.match(/\.\.\.$/);
    });
  }

  it('very many, the first ten', async () => {
    const globs = Array.from({ length: 50 }, (_, index) => `x${index}*`);
    expect((await decideShared(to(...globs))).warnings).to.have.length(10);
  });
});
