import { expect } from 'chai';
import fc from 'fast-check';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { KINDS } from '../../../src/shared/api/kinds/index.ts';
import { admissionHandlers } from '../../../src/webhook/admission.ts';
import { MalformedReview } from '../../../src/webhook/review.ts';
import { copyGuardRule } from '../../../src/webhook/rules/copy-guard.ts';
import { defaultsRule } from '../../../src/webhook/rules/defaults.ts';
import { specRule } from '../../../src/webhook/rules/spec.ts';
import { following, SEEDED } from '../api/specs.ts';
import { contextFor, NAMESPACES, request, settingsFrom } from './requests.ts';

const { policy, guards } = settingsFrom({ STRICT_SELECTOR_GUARD: 'on', ENFORCE_SOURCE_IMMUTABILITY: 'on' });
const yes = async () => true;
const RULES = {
  '/mutate': defaultsRule(contextFor(policy)),
  '/validate': specRule({
    ...contextFor(policy),
    guards,
    namespaces: NAMESPACES,
    authorize: yes,
    listSpecs: () => [],
    countResources: async () => 0,
  }),
  '/guard-copies': copyGuardRule({ ...policy, ...guards, authorize: yes, isTerminating: yes, clock: () => 0 }),
};

function handlerOf(rule, registry = new Registry()) {
  const handle = admissionHandlers({ rule }, pino({ level: 'silent' }), registry).get('rule');
  return (body): Promise<any> => handle(Buffer.from(typeof body === 'string' ? body : JSON.stringify(body)));
}

const P = 'propagator.platform.dev/';
const markers = fc.dictionary(
  fc.constantFrom(...['owner', 'source', 'hold', 'keys', 'joined'].map((key) => P + key)),
  fc.oneof(fc.string(), fc.constantFrom('SecretMirror/a/b', 'indefinitely', '2030-13-45T00:00:00Z')),
);
const copies = fc.record({
  metadata: fc.record({ labels: fc.constantFrom({}, { [`${P}managed`]: 'true' }), annotations: markers }),
  data: fc.dictionary(fc.string(), fc.option(fc.string())),
  immutable: fc.jsonValue(),
});
const resources = (schema) => fc.record({ metadata: fc.constant({ name: 'db' }), spec: following(schema, 1) });
const reviewsOf = (kind, objects) =>
  fc.tuple(fc.option(objects), fc.option(objects)).map(([now, old]) => ({ request: request(kind, now, old) }));
const wellFormed = fc.oneof(
  reviewsOf('Secret', copies),
  ...KINDS.map(({ kind, schema }) => reviewsOf(kind, resources(schema))),
);
const spoilt = fc
  .tuple(wellFormed, fc.constantFrom(...Object.keys(request('a', {}))), fc.jsonValue())
  .map(([review, field, value]) => ({ request: { ...review.request, [field]: value } }));

for (const [route, rule] of Object.entries(RULES)) {
  describe(`the handler of ${route}`, () => {
    const handle = handlerOf(rule);
    const expectDecision = ({ response }) => {
      expect(response.allowed).to.be.a('boolean');
      if (!response.allowed) expect(response.status.message).to.not.match(/^$|could not be checked/);
    };

    it('decides any well-formed review, and no rule throws', async () => {
      const property = fc.asyncProperty(wellFormed, async (review) => {
        const answer = await handle(review);
        expectDecision(answer);
        expect(answer.response.uid).to.equal('the-uid');
      });
      await fc.assert(property, SEEDED);
    });

    it('decides any other JSON or text, or calls it malformed', async () => {
      const property = fc.asyncProperty(fc.oneof(spoilt, fc.json(), fc.string()), (body) =>
        handle(body).then(expectDecision, (error) => void expect(error).to.be.instanceOf(MalformedReview)),
      );
      await fc.assert(property, SEEDED);
    });
  });
}

describe('a handler', () => {
  const allow = () => ({ allowed: true });
  const review = (object) => ({ request: request('Secret', { metadata: {}, ...object }) });

  it('a rule that throws, a denial', async () => {
    const { response } = await handlerOf(() => Promise.reject(new Error('no answer')))(review({}));
    expect(response).to.include({ uid: 'the-uid', allowed: false });
  });

  it('a review that nests too deep, a denial, since an HTTP error would fail open', async () => {
    const { response } = await handlerOf(allow)(review({ extra: JSON.parse('['.repeat(200) + ']'.repeat(200)) }));
    expect(response).to.include({ uid: 'the-uid', allowed: false });
    expect(response.status.message).to.include('nests more than 100 levels');
  });

  it('a review of too many values, a denial', async () => {
    const { response } = await handlerOf(allow)(review({ extra: Array(1_000_000).fill({}) }));
    expect(response).to.include({ uid: 'the-uid', allowed: false });
    expect(response.status.message).to.include('more than 800000 values');
  });

  it('too many values in the fields that are kept, a denial', async () => {
    const { response } = await handlerOf(allow)(review({ spec: Array(500_000).fill(0) }));
    expect(response).to.include({ uid: 'the-uid', allowed: false });
    expect(response.status.message).to.include('more than 450000 values');
  });

  it('an update of as many keys as etcd has room for, with managedFields, judged', async () => {
    const mapOf = (prefix, value) => Object.fromEntries(Array.from({ length: 175_000 }, (_, n) => [prefix + n, value]));
    const object = { metadata: { managedFields: [{ fieldsV1: mapOf('f:', {}) }] }, data: mapOf('k', ',,') };
    const { response } = await handlerOf(allow)({ request: request('ConfigMap', object, object) });
    expect(response.allowed).to.equal(true);
  });

  it('fields that no rule reads, not kept while the rule waits', async () => {
    const object = { metadata: { name: 'db', managedFields: ['unread'] }, spec: 'read', status: 'unread' };
    const echo = (seen) => ({ allowed: true, warnings: [JSON.stringify(seen)] });
    const { response } = await handlerOf(echo)({ request: { ...request('a', object, object), options: 'unread' } });
    expect(response.warnings[0]).to.include('"spec":"read"').and.not.include('unread');
  });

  it('brackets and escaped quotes inside text, no nesting', async () => {
    const data = { a: '\\', b: `"${'['.repeat(200)}` };
    expect((await handlerOf(allow)(review({ data }))).response.allowed).to.equal(true);
  });

  it('a kind that a caller made up, no new series in the metrics', async () => {
    const registry = new Registry();
    await handlerOf(allow, registry)({ request: request('MadeUp', null) });
    expect(await registry.metrics())
      .to.include('kind="other"')
      .and.not.include('MadeUp');
  });
});
