import { expect } from 'chai';
import { expectedWebhooks } from '../../src/webhook/narrowing/expected.ts';
import { narrowingsOf } from '../../src/webhook/narrowing/narrowings.ts';
import { EVERYTHING, NAMESPACE, OWN_SECRET, render } from './helm.ts';

const configurationsOf = (values) => render(values).objects.filter(({ kind }) => kind.endsWith('WebhookConfiguration'));
/** The one for pods guards nothing, and has tests of its own. */
const guardsOf = (values) => configurationsOf(values).filter(({ metadata }) => metadata.name !== 'propagator-pods');

const EXPECTED = expectedWebhooks(NAMESPACE);

describe('the webhook configurations', () => {
  for (const [name, values] of Object.entries({
    defaults: {},
    'every option': EVERYTHING,
    'your own Secret': OWN_SECRET,
    'a few namespaces and no guards': {
      allowedNamespaces: ['a', 'b'],
      excludedNamespaces: ['c'],
      guards: { protectCopies: false, authorizeAuthors: false },
      webhook: { hostNetwork: true, copyGuardTimeoutSeconds: 1, service: { port: 9443 } },
    },
  })) {
    describe(`with ${name}`, () => {
      it('opt out of the namespaceSelector that AKS adds', () => {
        const optOuts = guardsOf(values).map(({ metadata }) => metadata.annotations?.['admissions.enforcer/disabled']);
        expect(optOuts).to.deep.equal(['true', 'true', 'true']);
      });

      it('are not taken for narrowed', () => {
        const found = guardsOf(values).map((each) => narrowingsOf(each, EXPECTED[each.metadata.name]));
        expect(found).to.deep.equal([[], [], []]);
      });
    });
  }
});

describe('a change to a rendered webhook', () => {
  let rendered;
  before(() => {
    rendered = configurationsOf({});
  });

  function narrowingsAfter(name, change) {
    const configuration = structuredClone(rendered.find(({ metadata }) => metadata.name === `propagator-${name}`));
    const [webhook] = configuration.webhooks;
    Object.assign(webhook, typeof change === 'function' ? change(webhook) : change);
    return narrowingsOf(configuration, EXPECTED[configuration.metadata.name]);
  }

  const inRules = (change) => (webhook) => ({ rules: webhook.rules.map((rule) => ({ ...rule, ...change })) });
  const EXPRESSION = { matchExpressions: [{ key: 'skip', operator: 'DoesNotExist' }] };

  for (const [what, name, change, report] of [
    ['a namespace label', 'specs', { namespaceSelector: { matchLabels: { a: 'b' } } }, 'namespaceSelector'],
    ['a namespace expression', 'copies', { namespaceSelector: EXPRESSION }, 'namespaceSelector'],
    ['an object expression', 'defaults', { objectSelector: EXPRESSION }, 'objectSelector'],
    [
      'an object label beside ours',
      'copies',
      ({ objectSelector }) => ({ objectSelector: { matchLabels: { ...objectSelector.matchLabels, a: 'b' } } }),
      'objectSelector',
    ],
    [
      'another value for our label',
      'copies',
      { objectSelector: { matchLabels: { 'propagator.platform.dev/managed': 'no' } } },
      'objectSelector',
    ],
    [
      'a second match condition',
      'specs',
      ({ matchConditions }) => ({ matchConditions: [...matchConditions, { name: 'theirs', expression: 'false' }] }),
      'matchCondition theirs',
    ],
    [
      'another expression under our name',
      'specs',
      { matchConditions: [{ name: 'spec-changed', expression: 'oldObject == null' }] },
      'matchCondition spec-changed',
    ],
    ['a rule less', 'specs', ({ rules }) => ({ rules: rules.slice(1) }), 'CREATE, UPDATE of'],
    ['no rules', 'copies', { rules: undefined }, 'of secrets'],
    ['an operation less', 'copies', inRules({ operations: ['CREATE', 'UPDATE'] }), 'leave out DELETE of secrets'],
    ['a resource less', 'copies', inRules({ resources: ['secrets'] }), 'of configmaps'],
    ['subresources alone', 'specs', inRules({ resources: ['*/status'] }), 'of sharedresources'],
    ['another version', 'specs', inRules({ apiVersions: ['v9'] }), 'of secretmirrors'],
    ['another group', 'copies', inRules({ apiGroups: ['apps'] }), 'of secrets'],
    ['the cluster scope', 'specs', inRules({ scope: 'Cluster' }), 'of configpropagations'],
    ['failing open', 'specs', { failurePolicy: 'Ignore' }, 'failurePolicy'],
    ["another webhook in our one's place", 'specs', { name: 'other.example.com' }, 'specs.propagator.platform.dev'],
  ] as const) {
    it(`narrows it, given ${what}`, () => {
      expect(narrowingsAfter(name, change).join()).to.include(report);
    });
  }

  for (const [what, name, change] of [
    ["the API server's empty selectors", 'specs', { namespaceSelector: {}, objectSelector: {} }],
    ['no selector and no condition', 'copies', { objectSelector: {}, matchConditions: undefined }],
    ['failing closed', 'copies', { failurePolicy: 'Fail' }],
    [
      'wildcards',
      'specs',
      { rules: [{ apiGroups: ['*'], apiVersions: ['*'], resources: ['*/*'], operations: ['*'], scope: '*' }] },
    ],
  ] as const) {
    it(`does not narrow it, given ${what}`, () => {
      expect(narrowingsAfter(name, change)).to.deep.equal([]);
    });
  }
});
