import { expect } from 'chai';
import fc from 'fast-check';
import { FILTERS, parseTemplate } from '../../../src/shared/api/template.ts';
import { built, bytesAt, composed, failure, inputsOf } from './composing.ts';
import { SEED } from './fixtures.ts';

const MIB = 1024 * 1024;
const BINARY = Buffer.from([0xff, 0, 0x80]);
const rendered = (template: string, value: string | Buffer = '') => built({ a: { v: value } }, { template }).toString();

describe('a template', () => {
  const rows = [
    ['', '', ''],
    ['$ { } $$ $a {a.v}', 'x', '$ { } $$ $a {a.v}'],
    ['${a.v}${ a.v | trim }}', ' x\r\n', ' x\r\nx}'],
    ['$${a.v}', 'x', '${a.v}'],
    ['$$${a.v}', 'x', '$${a.v}'],
    ['$${${a.v}}', 'x', '${x}'],
    ['${a.v}', '${a.v} ${namespace.name} $&', '${a.v} ${namespace.name} $&'],
    ['${a.v|urlencode}', "p@:/ +%é!'*~", 'p%40%3A%2F%20%2B%25%C3%A9%21%27%2A~'],
    ['${a.v|json}', 'a"\\\n', '"a\\"\\\\\\n"'],
    ['${a.v|trim|base64}', ' ab\n', 'YWI='],
    ['${a.v|base64|trim}', 'ab\n', 'YWIK'],
    ['[${a.v|trim}]', ' \n', '[]'],
    ['é${namespace.name}€${a.v}${namespace.name|json}', 'ü', 'éshop€ü"shop"'],
  ];
  for (const [template, value, expected] of rows)
    it(`${template} of ${JSON.stringify(value)}`, () => expect(rendered(template, value)).to.equal(expected));

  it('takes a key with dots, and one named like a property of every object', () => {
    const a = { 'tls.crt': '1', '.env': '2', constructor: '3' };
    expect(built({ a }, { template: '${a.tls.crt}${a..env}${a.constructor}' }).toString()).to.equal('123');
    expect(failure({ a }, { template: '${a.toString}' })).to.match(/^KeyNotFound: .*"toString".*data\[0\]/);
  });

  it('takes a key from any selected object, if all that have it agree', () => {
    const template = '${a.v}';
    expect(built({ a: [{ w: '0' }, { v: '1' }, { v: '1' }] }, { template }).toString()).to.equal('1');
    expect(failure({ a: [{ v: '' }, { v: '2' }] }, { template })).to.match(/^KeyCollision: .*a-0 and .*a-1/);
  });

  it('refuses json of bytes that are not text', () =>
    expect(failure({ a: { v: BINARY } }, { template: '${a.v|json}' })).to.match(/^InvalidContent/));

  it('has filters that their usual decoders undo', () =>
    fc.assert(
      fc.property(fc.string({ unit: 'binary' }), (value) => {
        expect(decodeURIComponent(rendered('${a.v|urlencode}', value))).to.equal(value);
        expect(JSON.parse(rendered('${a.v|json}', value))).to.equal(value);
        expect(Buffer.from(rendered('${a.v|base64}', value), 'base64').toString()).to.equal(value);
      }),
      SEED,
    ));

  const pieces = ['$', '{', '}', '${', '$${', '|', '.', ' ', 'a', 'é', '\n', '${a.v}', 'namespace', 'name', ...FILTERS];
  const noise = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 12 });

  it('is any text, once each ${ is escaped', () =>
    fc.assert(
      fc.property(noise, (text) => {
        const escaped = text.replaceAll('${', () => '$${');
        expect(parseTemplate(escaped)).to.deep.equal({ template: text ? [text] : [] });
      }),
      { ...SEED, numRuns: 2000 },
    ));

  it('is refused with advice, or parsed without losing a character', () =>
    fc.assert(
      fc.property(noise, (text) => {
        const parsed: any = parseTemplate(text);
        if (parsed.problem) return void expect(parsed.problem).to.match(/^[^\n]+; [^\n]+$/);
        const written = parsed.template.map((part) =>
          typeof part === 'string'
            ? part.replaceAll('${', () => '$${')
            : `\${${[`${part.alias}.${part.key}`, ...part.filters].join('|')}}`,
        );
        expect(written.join('').replaceAll(/\s/g, '')).to.equal(text.replaceAll(/\s/g, ''));
      }),
      { ...SEED, numRuns: 2000 },
    ));

  it("treats the namespace's name as it does a source's value", () => {
    const filters = fc.array(fc.constantFrom(...FILTERS), { maxLength: 3 }).map((each) => ['', ...each].join('|'));
    const parts = fc.array(fc.tuple(fc.constantFrom('', 'x', '€', '${a.raw}'), filters), { maxLength: 4 });
    fc.assert(
      fc.property(parts, fc.constantFrom('Secret', 'ConfigMap'), (chosen, kind) => {
        const copyWith = (reference) => {
          const template = chosen.map(([text, through]) => `${text}\${${reference}${through}}`).join('');
          const output = { kind, expose: true, data: [{ key: 'out', template }] };
          return composed({ a: { v: 'shop', raw: BINARY } }, output).payload.in('shop');
        };
        expect(copyWith('namespace.name').checksum).to.equal(copyWith('a.v').checksum);
      }),
      SEED,
    );
  });

  it("is another revision when only the place of the namespace's name differs", () => {
    const checksums = ['ab', '${namespace.name}ab', 'a${namespace.name}b', 'a${namespace.name|json}b'].map(
      (template) => composed({ a: {} }, { data: [{ key: 'out', template }] }).payload.checksum,
    );
    expect(new Set(checksums).size).to.equal(4);
  });
});

describe('the size of an output', () => {
  const ofSize = (size: number, template: string) => failure({ a: { v: '"'.repeat(size) } }, { template });

  it('may be exactly 1 MiB', () => {
    expect(rendered('${a.v}${a.v}', 'x'.repeat(MIB / 2))).to.have.length(MIB);
    expect(ofSize(MIB / 2, '${a.v}${a.v}x')).to.match(/^OutputTooLarge/);
  });

  it("leaves room for the longest namespace's name", () => {
    expect(rendered('${a.v}${namespace.name}', 'x'.repeat(MIB - 63))).to.have.length(MIB - 59);
    expect(ofSize(MIB - 62, '${a.v}${namespace.name}')).to.match(/^OutputTooLarge/);
  });

  it('is refused before filters have multiplied it', () =>
    expect(ofSize(MIB / 4, `\${a.v${'|json'.repeat(8)}}`.repeat(1000))).to.match(/^OutputTooLarge/));
});

describe('output.from', () => {
  const keysOf = ({ payload }) => [...payload.entries.keys()];
  const TLS = 'kubernetes.io/tls';
  const pair = { 'tls.crt': 'c', 'tls.key': 'k' };

  it('of one source is that source, with its checksum', () => {
    const { objects } = inputsOf({ a: pair }, { from: ['a'] }, { type: TLS });
    const { payload } = composed({ a: pair }, { from: ['a'] }, { type: TLS });
    expect([payload.type, payload.checksum]).to.deep.equal([TLS, objects[0].document.content.checksum]);
  });

  it('joins equal values, and refuses different ones', () => {
    expect(keysOf(composed({ a: { x: '1' }, b: { x: '1', y: '2' } }, { from: ['a', 'b'] }))).to.deep.equal(['x', 'y']);
    expect(composed({ a: { x: '1' }, b: { x: '2' } }, { from: ['a', 'b'] }).reason).to.equal('KeyCollision');
    for (const template of ['2', '1${namespace.name}'])
      expect(composed({ a: { x: '1' } }, { from: ['a'], data: [{ key: 'x', template }] }).reason).to.equal(
        'KeyCollision',
      );
  });

  it('is filtered and renamed, while templates see the sources as they are', () => {
    const spec = { syncPolicy: { keys: { include: ['x', 'y', 'absent'] } }, renameKeys: { x: 'z' } };
    const output = { from: ['a', 'b'], data: [{ key: 'out', template: '${a.x}${a.hidden}' }] };
    const result = composed({ a: { x: '1', hidden: '2' }, b: { y: '3' } }, output, { spec });
    expect(keysOf(result)).to.deep.equal(['z', 'y', 'out']);
    expect(bytesAt(result, 'out').toString()).to.equal('12');
    expect(result.payload.missingKeys).to.deep.equal(['absent']);
  });

  it('must have the keys that output.type requires', () => {
    const [sources, output] = [{ a: { 'tls.crt': 'c' }, b: { 'tls.key': 'k' } }, { type: TLS }];
    expect(composed(sources, { ...output, from: ['a', 'b'] }).payload.type).to.equal(TLS);
    expect(composed(sources, { ...output, from: ['a'] }).message).to.include('requires the key tls.key');
  });

  it('puts bytes that are not UTF-8 into binaryData', () => {
    const { payload } = composed({ a: { t: '\uFEFFé', b: BINARY } }, { kind: 'ConfigMap', expose: true, from: ['a'] });
    expect(JSON.parse(`{"":0${payload.jsonTail}`)).to.deep.include({
      data: { t: '\uFEFFé' },
      binaryData: { b: '/wCA' },
    });
  });
});

describe('dockerConfig', () => {
  const entry = { dockerConfig: { from: ['a'] } };
  const config = (auths, rest = {}) => ({ '.dockerconfigjson': JSON.stringify({ auths, ...rest }, null, '\t') });
  const login = (username, password) => ({ username, password, auth: btoa(`${username}:${password}`) });
  const merged = (a, key?) => JSON.parse(built({ a }, entry, key).toString());
  const HUB = 'https://index.docker.io/v1/';

  it('merges what kubectl, docker login and Docker before 1.7 write, in any order', () => {
    const files = [
      config({ 'a.example': { ...login('a', 'p:w'), email: 'a@example.com' } }),
      config({ [HUB]: { auth: btoa('b:2') }, 'helper.example': {} }, { credsStore: 'desktop' }),
      { '.dockercfg': JSON.stringify({ 'c.example:5000': { auth: btoa('c:3'), email: '' } }) },
      { 'config.json': JSON.stringify({ auths: { 'd.example': { identitytoken: 't' } } }) },
    ];
    const auths = {
      'a.example': login('a', 'p:w'),
      [HUB]: login('b', '2'),
      'c.example:5000': login('c', '3'),
      'd.example': { identitytoken: 't' },
    };
    expect(merged(files)).to.deep.equal({ auths });
    expect(merged(files, '.dockercfg')).to.deep.equal(auths);
    expect(built({ a: files.toReversed() }, entry)).to.deep.equal(built({ a: files }, entry));
  });

  it('takes one login in two forms and under two spellings', () => {
    const files = [config({ [HUB]: { auth: btoa('u:p') } }), config({ 'docker.io': { username: 'u', password: 'p' } })];
    expect(merged(files).auths).to.deep.equal({ [HUB]: login('u', 'p'), 'docker.io': login('u', 'p') });
  });

  it('keeps logins for two paths of one host apart', () =>
    expect(merged([config({ 'r.example/a': login('a', '1'), 'r.example/b': login('b', '2') })]).auths).to.have.keys(
      'r.example/a',
      'r.example/b',
    ));

  const refused = {
    'two logins for one registry': [
      [config({ 'https://hidden.example/': login('u', 'hidden') }), config({ 'hidden.example': login('u', '2') })],
      /^KeyCollision: .*a-0 and .*a-1/,
    ],
    'two logins for one registry in one Secret': [
      [config({ 'https://hidden.example/': login('u', 'hidden'), 'hidden.example': login('u', '2') })],
      /^KeyCollision: Secret home\/a-0 has different logins/,
    ],
    'a Secret of another kind': [[{ password: 'hidden' }], /^InvalidContent: .*not a registry Secret/],
    'broken JSON': [[{ '.dockerconfigjson': '{hidden' }], /^InvalidContent: .*not a JSON object/],
    'JSON of another shape': [[{ '.dockerconfigjson': '["hidden"]' }], /^InvalidContent: .*not a JSON object/],
    'only a credential helper': [[config({ 'hidden.example': {} })], /^InvalidContent: .*credential helper/],
    'no source at all': [[], /^InvalidContent/],
  } as Record<string, [any[], RegExp]>;
  for (const [name, [a, expected]] of Object.entries(refused))
    it(`refuses ${name}, and quotes nothing`, () =>
      expect(failure({ a }, entry)).to.match(expected).and.not.include('hidden'));
});
