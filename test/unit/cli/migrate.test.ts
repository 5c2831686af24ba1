import { expect } from 'chai';
import fc from 'fast-check';
import { asGlobs } from '../../../src/cli/migrate/globs.ts';
import { manifestOf } from '../../../src/cli/migrate/manifest.ts';
import { targetsFor } from '../../../src/cli/migrate/targets.ts';
import { declare, includesNamespace, readReplication } from '../../../src/core/index.ts';
import { matchesAnyGlob } from '../../../src/shared/api/glob.ts';
import { sharedResource } from '../../../src/shared/api/kinds/shared-resource.ts';
import { namespaceOf, resolveTargets } from '../../../src/shared/api/targets.ts';
import { Environment } from '../../../src/shared/environment.ts';
import { readPolicy } from '../../../src/shared/settings.ts';
import { kubed, reflectorPush, replicator } from '../../support/replicators.ts';
import { SEEDED } from '../api/specs.ts';

const NAME = 'kubernetes.io/metadata.name';
const [ALLOWED, AUTO] = ['reflection-allowed-namespaces', 'reflection-auto-namespaces'];
const source = { kind: 'Secret', namespace: 'home', name: 'db' } as const;

const pushedTo = ({ metadata }) => readReplication({ kind: 'Secret', metadata: { ...source, ...metadata } })[0].push.to;
const listedIn = {
  Reflector: (list) => reflectorPush({ [AUTO]: list }),
  replicator: (list) => replicator({ 'replicate-to': list }),
};
const patternOf = (tool, expression) => pushedTo(listedIn[tool](expression)).allOf[0]?.patterns[0];
const clusterOf = (labelled: [string, object][]) =>
  new Map(labelled.map(([name, labels]) => [name, namespaceOf({ name, labels: { ...labels, [NAME]: name } })]));

const text = (parts: string[], maxLength: number) =>
  fc.string({ unit: fc.constantFrom(...parts), minLength: 1, maxLength });
const GROUPS = ['(a|b)', '(a|ab)', '(ab|a)', '(a|.)', '(|b)', '(a|.*b)', '(aba|b)'];
const expressions = text(['a', 'b', 'a', 'b', '.', '.*', '.*', '.+', '*', '?', '|', '^', '$', '[ab]', ...GROUPS], 4);
const wordsOf = (length) => (length === 0 ? [''] : wordsOf(length - 1).flatMap((word) => [`${word}a`, `${word}b`]));
const NAMES = [1, 2, 3, 4, 5].flatMap(wordsOf);

describe('a regular expression as globs', () => {
  const cases: [tool: string, expression: string, globs?: string[]][] = [
    ['Reflector', '^team-.*$', ['team-*']],
    ['Reflector', 'a\\-.+', ['a-?*']],
    ['Reflector', 'app-(dev|prod)-.', undefined],
    ['Reflector', 'app-(dev|prod)-.$', ['app-dev-?', 'app-prod-?']],
    ['Reflector', '.*-(dev|prod)', ['*-dev', '*-prod']],
    ['Reflector', '(dev|prod)-.*', ['dev-*', 'prod-*']],
    ['Reflector', 'dev|dev2|prod', ['dev', 'prod']],
    ['Reflector', '.*-(dev|dev2)', undefined],
    ['Reflector', 'team-*', undefined],
    ['Reflector', 'ns-[0-9]', undefined],
    ['Reflector', '(ab)+', undefined],
    ['replicator', '(dev|dev2)', ['dev', 'dev2']],
    ['replicator', 'a|b|c', ['a*', '*b*', '*c']],
    ['replicator', '*', ['*']],
  ];
  for (const [tool, expression, globs] of cases) {
    it(`${tool}'s ${expression}, is ${globs?.join(' and ') ?? 'none'}`, () =>
      expect(asGlobs(patternOf(tool, expression))).to.deep.equal(globs));
  }

  it('whenever there are any, they match the same names', () => {
    fc.assert(
      fc.property(fc.constantFrom('Reflector', 'replicator'), expressions, (tool, expression) => {
        const pattern = patternOf(tool, expression);
        const globs = pattern && asGlobs(pattern);
        fc.pre(globs !== undefined);
        expect(NAMES.filter((name) => matchesAnyGlob(globs, name))).to.deep.equal(NAMES.filter(pattern.matches));
      }),
      SEEDED,
    );
  });
});

describe('the targets for a push', () => {
  const today = clusterOf(['dev', 'team-a', 'team-b'].map((name) => [name, { last: name.at(-1) }]));
  const named = (...values) => ({ matchExpressions: [{ key: NAME, operator: 'In', values }] });
  const last = (letter) => ({ matchLabels: { last: letter } });
  const cases: [annotations: object, crs: object[], warning?: string][] = [
    [{}, [{ targets: ['*'] }]],
    [{ [ALLOWED]: 'team-.*' }, [{ targets: ['team-*'] }]],
    [{ [ALLOWED]: 'team-[a-z]', [AUTO]: 'dev,team-a,team-z' }, [{ targets: ['team-a'], selector: named('team-z') }]],
    [{ [ALLOWED]: 'team-.*', [AUTO]: '.*-a' }, [{ targets: ['team-a'] }], 'overlap'],
    [{ [ALLOWED]: 'd[a-z]+', [AUTO]: 'd[a-z]+' }, [{ targets: ['dev'] }], '"d[a-z]+" has no glob equivalent'],
    [
      { [ALLOWED]: 'dev,new', [`${AUTO}-selector`]: 'last=a' },
      [{ selector: { ...last('a'), ...named('dev', 'new') } }],
    ],
    [
      { [ALLOWED]: 'team-.*', [`${AUTO}-selector`]: 'last=a' },
      [{ selector: { ...last('a'), ...named('team-a', 'team-b') } }],
      'narrows a label selector',
    ],
    [
      { [`${ALLOWED}-selector`]: 'last=a', [`${AUTO}-selector`]: 'on' },
      [{ selector: { ...last('a'), matchExpressions: [{ key: 'on', operator: 'Exists' }] } }],
    ],
    [
      { [AUTO]: 'new', [`${AUTO}-selector`]: 'last=a' },
      [{ selector: last('a'), excluded: ['new'] }, { selector: named('new') }],
    ],
  ];
  for (const [annotations, crs, warning] of cases) {
    it(`from ${Object.values(annotations).join(' and ') || 'nothing'}, ${warning ? 'are fixed to today' : 'are exact'}`, () => {
      const warnings = [];
      const found = targetsFor(pushedTo(reflectorPush(annotations)), today, (message) => warnings.push(message));
      expect(
        found.map(({ entries, ...rest }) => ({ ...rest, targets: entries.map(({ namespace }) => namespace) })),
      ).to.deep.equal(crs.map((cr) => ({ targets: [], selector: undefined, excluded: [], ...cr })));
      expect(warnings).to.have.length(warning ? 1 : 0);
      if (warning) expect(warnings[0]).to.include(warning);
    });
  }

  it('reach all of today, never too far later, and fall short later only after a warning', () => {
    const policy = readPolicy(new Environment({}));
    const names = fc.constantFrom(...NAMES.slice(0, 14));
    const list = fc.array(fc.oneof(names, expressions), { maxLength: 3 }).map((all) => all.join());
    const selector = fc.constantFrom('', 'x', '!x', 'x=1', 'y=1', 'y!=1', 'x in (1,2),y', 'x=1,x=2', 'x notin ()');
    const annotated = fc.oneof(
      {
        weight: 6,
        arbitrary: fc
          .record({ [ALLOWED]: list, [AUTO]: list, [`${ALLOWED}-selector`]: selector, [`${AUTO}-selector`]: selector })
          .map(reflectorPush),
      },
      fc
        .record({ 'replicate-to': list, 'replicate-to-matching': selector }, { requiredKeys: ['replicate-to'] })
        .map(replicator),
      selector.map((sync) => kubed({ sync })),
    );
    const value = fc.constantFrom('1', '2');
    const labels = fc.record({ x: value, y: value }, { requiredKeys: [] });
    const cluster = fc.array(fc.tuple(names, labels), { minLength: 8, maxLength: 20 }).map(clusterOf);

    fc.assert(
      fc.property(annotated, cluster, cluster, (object, now, later) => {
        const set = pushedTo(object);
        const warnings = [];
        const intents = targetsFor(set, now, (message) => warnings.push(message))
          .filter((targets) => targets.entries.length > 0 || targets.selector)
          .map((targets) => manifestOf({ ...targets, source, suffix: '', overwrite: 'never' }, 'db'))
          .map((manifest) => declare(sharedResource, manifest, policy).intent);
        const targetsIn = (all) => intents.flatMap((intent) => [...resolveTargets(intent, all, policy).values()]);
        const reached = (all) => targetsIn(all).flatMap(({ namespace, unreachable }) => (unreachable ? [] : namespace));
        const described = (all) => [...all.keys()].filter((name) => includesNamespace(set, all.get(name)));

        // As many targets as namespaces: none is missing, and no two CRs share one.
        expect(targetsIn(now).map(({ namespace }) => namespace)).to.have.members(described(now));
        expect(described(later)).to.include.members(reached(later));
        expect(new Set(reached(later)).size).to.equal(reached(later).length);
        if (warnings.length === 0) expect(reached(later)).to.have.members(described(later));
      }),
      SEEDED,
    );
  });
});
