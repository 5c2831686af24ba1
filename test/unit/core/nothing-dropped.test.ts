// Whatever is in a source is in the output, or there is no output. The referees know only what they put in.
import { X509Certificate } from 'node:crypto';
import { rootCertificates } from 'node:tls';
import { expect } from 'chai';
import fc from 'fast-check';
import { certificateFor, ecKeys, pemOf } from '../../support/certificates.ts';
import { FIRST, SECOND } from '../../support/fixed-certificates.ts';
import { built, bytesAt, composed, failure } from './composing.ts';
import { SEED } from './fixtures.ts';

const BUNDLE = { certificates: { from: ['a'] } };
const derOf = (pem: string) => new X509Certificate(pem).raw;
const utf16 = (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le');
const joined = (...parts: (string | Buffer)[]) => Buffer.concat(parts.map((part) => Buffer.from(part)));
const bodyOf = (text: string) => text.replaceAll(/-----[^-]+-----|\s/g, '');

describe('the certificates in a source', () => {
  const FORMS: Record<string, (pem: string) => string | Buffer> = {
    plain: (pem) => pem,
    CRLF: (pem) => pem.replaceAll('\n', '\r\n'),
    'without its last line end': (pem) => pem.trim(),
    'without its first dash': (pem) => pem.slice(1),
    'without its first line': (pem) => pem.slice(pem.indexOf('\n') + 1),
    'without its last line': (pem) => pem.slice(0, pem.indexOf('-----END')),
    'without both': bodyOf,
    'with long dashes': (pem) => pem.replaceAll('-----', '——-'),
    'as a TRUSTED CERTIFICATE': (pem) => pem.replaceAll('CERTIFICATE', 'TRUSTED CERTIFICATE'),
    'as an X509 CERTIFICATE': (pem) => pem.replaceAll('CERTIFICATE', 'X509 CERTIFICATE'),
    'in DER': derOf,
    'in UTF-16': utf16,
    'in big-endian UTF-16': (pem) => utf16(pem).swap16(),
    'in UTF-16 without a mark': (pem) => Buffer.from(pem, 'utf16le'),
    'in base64': btoa,
    'in JSON': (pem) => JSON.stringify({ ca: pem }),
    quoted: (pem) => pem.replaceAll(/^/gm, '> '),
  };
  const NOISE = [
    '',
    '\n',
    'subject=CN = x\n',
    '# a comment\n',
    '# a comment without a line end',
    pemOf(ecKeys().privateKey),
  ];

  it('are each in the bundle, or there is none', () => {
    const pems = [FIRST, SECOND, ...rootCertificates.slice(0, 6).map((pem) => `${pem.trim()}\n`)];
    const form = fc.oneof(fc.constant('plain'), fc.constantFrom(...Object.keys(FORMS)));
    const part = fc.record({ pem: fc.constantFrom(...pems), form, noise: fc.constantFrom(...NOISE) });
    const outcomes = new Set();
    fc.assert(
      fc.property(fc.array(fc.array(part, { minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 2 }), (files) => {
        // What follows a comment on its line is commented out, so the comment gets its line end unless the file ends there.
        const bytesOf = (parts) =>
          joined(
            ...parts.flatMap((each, index) => [
              FORMS[each.form](each.pem),
              each.noise.replace(/end$/, index < parts.length - 1 ? 'end\n' : 'end'),
            ]),
          );
        const result = composed(
          { a: Object.fromEntries(files.map((parts, index) => [`f${index}`, bytesOf(parts)])) },
          { data: [{ key: 'out', ...BUNDLE }] },
        );
        outcomes.add(result.reason);
        for (const { pem } of result.payload ? files.flat() : [])
          expect(bodyOf(bytesAt(result, 'out').toString())).to.include(bodyOf(pem));
      }),
      { ...SEED, numRuns: 1500 },
    );
    expect([...outcomes]).to.have.members([undefined, 'InvalidContent']);
  });

  for (const form of ['without its first dash', 'as a TRUSTED CERTIFICATE', 'in DER'])
    it(`after a good one, one ${form} is reported with its key`, () =>
      expect(failure({ a: { file: joined(FIRST, FORMS[form](SECOND)) } }, BUNDLE)).to.match(
        /^InvalidContent: .*"file"/,
      ));

  it('are read from UTF-16 with a byte order mark', () =>
    expect(built({ a: { one: FIRST, two: utf16(SECOND) } }, BUNDLE).toString())
      .to.include(FIRST)
      .and.include(SECOND));

  it("leave out a whole TLS Secret's own certificate, unless its key is named", () => {
    const leaf = certificateFor(ecKeys().publicKey);
    const bundleFrom = (from: string, a: Record<string, string> = { 'tls.crt': leaf + FIRST, 'ca.crt': SECOND }) =>
      composed({ a }, { data: [{ key: 'out', certificates: { from: [from] } }] }, { type: 'kubernetes.io/tls' });
    const taken = (from: string) => [leaf, FIRST, SECOND].map((pem) => bytesAt(bundleFrom(from), 'out').includes(pem));
    expect([taken('a'), taken('a.tls.crt')]).to.deep.equal([
      [false, true, true],
      [true, true, false],
    ]);
    expect(bundleFrom('a', { 'tls.crt': leaf }).message).to.include('no CA or self-signed certificate');
  });
});

describe('the logins in a source', () => {
  const MERGED = { dockerConfig: { from: ['a'] } };
  const FORMS: ((user: string, password: string) => unknown)[] = [
    (username, password) => ({ username, password }),
    (Username, Password) => ({ Username, Password }),
    (user, password) => ({ auth: btoa(`${user}:${password}`) }),
    (user, password) => ({ AUTH: btoa(`${user}:${password}`), email: 'a@example.com' }),
    (user, password) => ({ auth: `${user}-${password}` }),
    (user, pass) => ({ user, pass }),
    (username, password) => ({ username, password: [password] }),
    (user, password) => `${user}:${password}`,
  ];

  it('are each in the merged Secret, or there is none', () => {
    const file = fc.record({
      forms: fc.array(fc.oneof(fc.constantFrom(...FORMS.slice(0, 4)), fc.constantFrom(...FORMS)), {
        minLength: 1,
        maxLength: 3,
      }),
      wrapper: fc.constantFrom('auths', 'Auths'),
      encode: fc.constantFrom<(text: string) => string | Buffer>(String, utf16, (text) => `\uFEFF${text}`),
    });
    const outcomes = new Set();
    fc.assert(
      fc.property(
        fc.dictionary(fc.constantFrom('.dockerconfigjson', 'config.json', '.dockercfg'), file, { minKeys: 1 }),
        (files) => {
          const hosts: string[] = [];
          const data = Object.entries(files).map(([key, { forms, wrapper, encode }]) => {
            const logins = Object.fromEntries(
              forms.map((form) => [`r${hosts.push(`r${hosts.length + 1}`)}`, form('me', `for-${hosts.at(-1)}`)]),
            );
            return [key, encode(JSON.stringify(key === '.dockercfg' ? logins : { [wrapper]: logins }))];
          });
          const result = composed({ a: Object.fromEntries(data) }, { data: [{ key: 'out', ...MERGED }] });
          outcomes.add(result.reason);
          for (const host of result.payload ? hosts : [])
            expect(atob(JSON.parse(bytesAt(result, 'out').toString()).auths[host].auth)).to.equal(`me:for-${host}`);
        },
      ),
      SEED,
    );
    expect([...outcomes]).to.have.members([undefined, 'InvalidContent']);
  });

  it('are merged in any letter case', () => {
    const a = {
      '.dockerconfigjson': '{"auths":{"r.example":{"Username":"u","Password":"p"},"s.example":{"auth":"dTpw"}}}',
    };
    expect(JSON.parse(built({ a }, MERGED).toString()).auths['r.example']).to.deep.equal({
      username: 'u',
      password: 'p',
      auth: 'dTpw',
    });
  });
});

describe('a built Secret', () => {
  const registryFrom = (entry: string, password: string) =>
    composed(
      { db: { user: 'u', password } },
      {
        type: 'kubernetes.io/dockerconfigjson',
        data: [{ key: '.dockerconfigjson', template: `{"auths":{"r":{${entry}}}}` }],
      },
    );

  for (const password of ['48151e62342', '4815162342', 'un"quoted'])
    it(`is checked against its type, and no part of ${password} is told`, () => {
      const { reason, message } = registryFrom('"username":"u","password":${db.password}', password);
      expect([reason, /4815|2342|quoted"|un"/.test(message)]).to.deep.equal(['InvalidContent', false]);
    });

  it('gets its auth from the filter basicauth', () => {
    const text = bytesAt(
      registryFrom('"auth":"${db.user|basicauth:db.password}"', 'p:"q'),
      '.dockerconfigjson',
    ).toString();
    expect(atob(JSON.parse(text).auths.r.auth)).to.equal('u:p:"q');
  });

  it("exposes basicauth's password only where the spec allows that", () => {
    const output = { kind: 'ConfigMap', data: [{ key: 'out', template: '${plain.user|basicauth:db.password}' }] };
    const sources = [
      { as: 'plain', kind: 'ConfigMap', name: 'plain' },
      { as: 'db', kind: 'Secret', name: 'db' },
    ];
    expect(() => composed({}, output, { spec: { sources } })).to.throw('spec.output.expose');
  });

  it("never inherits a token's type", () => {
    const output = { from: ['a'], data: [{ key: 'usage-bootstrap-authentication', template: 'true' }] };
    expect(
      composed({ a: { 'token-id': 'x' } }, output, { type: 'bootstrap.kubernetes.io/token' }).payload.type,
    ).to.equal('Opaque');
  });
});
