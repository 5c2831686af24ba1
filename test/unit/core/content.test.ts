import { isDeepStrictEqual } from 'node:util';
import { expect } from 'chai';
import fc from 'fast-check';
import { contentOf, fieldsOf } from '../../../src/core/content/content.ts';
import { Document } from '../../../src/core/content/document.ts';
import { Payload, project } from '../../../src/core/content/payload.ts';
import { decodeRevision, encodeRevision } from '../../../src/core/content/revision.ts';
import { observeObject } from '../../../src/core/plan/observed.ts';
import { intentOf, plainRevision, SEED } from './fixtures.ts';

const ALL = { include: undefined, exclude: [], renames: [] };
const objectOf = (fields) => ({ metadata: { name: 'app' }, ...fields });
const payloadOf = (fields, projection = {}) =>
  project(contentOf(objectOf(fields)), { ...ALL, ...projection }) as Payload;
const checksum = (fields) => observeObject(objectOf(fields)).keys.checksum;

const key = fc.constantFrom('a', 'b', 'ab', '__proto__', 'constructor', '1');
const entries = (value) => fc.array(fc.tuple(key, value), { maxLength: 4 }).map(Object.fromEntries);

describe('a checksum', () => {
  it('is the same for the same content, and for no other', () => {
    const data = entries(fc.constantFrom('', 'a', 'b', 'ab', '"', ','));
    fc.assert(
      fc.property(
        data,
        data,
        (one, other) => (checksum({ data: one }) === checksum({ data: other })) === isDeepStrictEqual(one, other),
      ),
      { ...SEED, numRuns: 2000 },
    );
  });

  it('tells text from binary data, and one type from another', () => {
    const variants = [
      { data: { a: 'eA==' } },
      { binaryData: { a: 'eA==' } },
      { data: { a: 'eA==' }, type: 'Opaque' },
      { data: { a: 'eA==' }, type: 'x' },
    ];
    expect(new Set(variants.map(checksum))).to.have.length(4);
  });

  it('stays what copies in clusters already carry', () => {
    expect(checksum({ type: 'Opaque', data: { b: 'Mg==', a: 'MQ==' } })).to.equal(
      '48b2a76f79807def97a0b5706c0a0e730f69616110a5bcf939c35797ace6c603',
    );
  });
});

describe('a projection', () => {
  const data = { a: '1', b: '2', c: '3' };
  const cases: [string, object, object][] = [
    ['include, then exclude', { include: ['a', 'b'], exclude: ['b'] }, { a: '1' }],
    ['a rename after the filter', { exclude: ['b'], renames: [['a', 'b']] }, { b: '1', c: '3' }],
    [
      'a swap',
      {
        renames: [
          ['a', 'b'],
          ['b', 'a'],
        ],
      },
      { a: '2', b: '1', c: '3' },
    ],
    ['a rename of an absent key', { renames: [['z', 'a']] }, data],
  ];
  for (const [name, projection, expected] of cases) {
    it(`handles ${name}`, () => expect(fieldsOf(payloadOf({ data }, projection)).data).to.deep.equal(expected));
  }

  it('reports a rename onto a key that stays, and listed keys that are missing', () => {
    expect(payloadOf({ data }, { renames: [['a', 'c']] })).to.deep.equal({ collidesAt: 'c' });
    expect(payloadOf({ data }, { include: ['a', 'y', 'z'], exclude: ['z'] }).missingKeys).to.deep.equal(['y']);
  });

  const types: [string, string[], object, boolean][] = [
    ['kubernetes.io/tls', ['tls.crt', 'tls.key', 'ca.crt'], { exclude: ['ca.crt'] }, true],
    ['kubernetes.io/tls', ['tls.crt', 'tls.key'], { exclude: ['tls.key'] }, false],
    ['kubernetes.io/basic-auth', ['username', 'password'], { exclude: ['password'] }, true],
    ['kubernetes.io/basic-auth', ['password', 'url'], { exclude: ['password'] }, false],
    [
      'kubernetes.io/dockercfg',
      ['.dockercfg', 'x'],
      { exclude: ['.dockercfg'], renames: [['x', '.dockercfg']] },
      false,
    ],
  ];
  for (const [type, keys, projection, keeps] of types) {
    it(`${keeps ? 'keeps' : 'drops'} ${type} under ${JSON.stringify(projection)}`, () => {
      const payload = payloadOf({ type, data: Object.fromEntries(keys.map((each) => [each, 'eA=='])) }, projection);
      expect(payload.type).to.equal(keeps ? type : 'Opaque');
    });
  }
});

describe('a stored revision', () => {
  const intent = intentOf();
  const address = { kind: 'Secret' as const, namespace: 'system', name: 'revision' };
  const reopen = (secret) => decodeRevision(Document.of(secret), intent)?.payload ?? 'missing';

  it('gives back any content', () => {
    fc.assert(
      fc.property(entries(fc.string({ unit: 'grapheme' })), fc.base64String(), (data, binary) => {
        const payload = payloadOf({ data, binaryData: { bin: binary } }, { renames: [['a', 'renamed']] });
        expect(
          fieldsOf(reopen(encodeRevision(address, intent, plainRevision(intent, payload))) as Payload),
        ).to.deep.equal(fieldsOf(payload));
      }),
      SEED,
    );
  });

  it('opens in format 1, as clusters hold it', () => {
    const layout =
      '{"format":1,"owner":"SharedResource/home/app","source":"ConfigMap/home/app","binaryKeys":["bin"],"origins":[["new","old"]],"checksum":"cf4a8b34321f95319a9f2f93f1dec0b6c060d5c04f2790181b63885843891e5a"}';
    const secret = {
      metadata: { name: 'r', annotations: { 'propagator.platform.dev/revision-layout': layout } },
      data: { new: 'w6k=', bin: '/wA=' },
    };
    expect(fieldsOf(reopen(secret) as Payload)).to.deep.equal({
      type: undefined,
      data: { new: 'é' },
      binaryData: { bin: '/wA=' },
    });
  });

  it('counts as missing once it has been edited', () => {
    const secret = encodeRevision(address, intent, plainRevision(intent, payloadOf({ data: { a: '1' } })));
    expect(reopen({ ...secret, data: { a: btoa('2') } })).to.equal('missing');
    expect(
      reopen({
        ...secret,
        metadata: { name: 'revision', annotations: { 'propagator.platform.dev/revision-layout': '{' } },
      }),
    ).to.equal('missing');
  });
});
