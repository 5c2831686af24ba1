import { expect } from 'chai';
import { describeProblem } from '../../../src/shared/api/schema.ts';
import { interpreted, MINIMAL } from './specs.ts';

const DB = { as: 'db', kind: 'Secret', name: 'db' };
const OUTPUT = { kind: 'Secret', name: 'out', from: ['db'] };
const VALID = { sources: [DB], output: OUTPUT, targets: [{ namespace: 'away' }] };

const second = (source) => ({ sources: [DB, { as: 'more', kind: 'Secret', name: 'more', ...source }] });
const output = (change) => ({ output: { ...OUTPUT, ...change } });
const entry = (fields, rest = {}) => output({ from: undefined, data: [{ key: 'k', ...fields }], ...rest });
const template = (text, rest?) => entry({ template: text }, rest);
const bundle = (fields, rest?) => entry({ certificates: { from: ['db'], ...fields } }, rest);
const pulling = (change, serviceAccounts = ['*']) => ({ ...change, imagePullSecret: { serviceAccounts } });
const AT = 'spec.output.data[0]';
const IN_CONFIG_MAP = { kind: 'ConfigMap' };

/** A change to a valid spec, and the beginning of the one problem that it causes, if any. */
const ROWS: Record<string, [change: object, problem?: string]> = {
  'no source': [{ sources: undefined }, 'spec.source: is required'],
  'both source and sources': [
    { source: MINIMAL.SharedResource.source, ...output({ from: ['source'] }) },
    'spec.sources: cannot stand beside',
  ],
  'empty sources': [{ sources: [] }, 'spec.sources: is empty'],
  '33 sources': [
    { sources: [DB, ...Array.from({ length: 32 }, (_, index) => ({ ...DB, as: `s${index}` }))] },
    'spec.sources: ',
  ],
  'sources without output': [{ output: undefined }, 'spec.output: is required'],
  'an output without a name': [output({ name: undefined }), 'spec.output.name: is required'],
  'an output without a kind': [output({ kind: undefined }), 'spec.output.kind: is required'],
  'an output of nothing': [output({ from: undefined }), 'spec.output: builds nothing'],
  'a kind in lower case': [{ ...second({ kind: 'configmap' }), ...output({ kind: 'secret' }) }],
  'an alias twice': [second({ as: 'db' }), 'spec.sources[1].as: "db" is taken'],
  'the alias namespace': [second({ as: 'namespace' }), 'spec.sources[1].as: "namespace" is taken'],
  'an alias with a dot': [second({ as: 'a.b' }), 'spec.sources[1].as: '],
  'a name and a selector': [second({ selector: {} }), 'spec.sources[1]: needs either'],
  'neither a name nor a selector': [second({ name: undefined }), 'spec.sources[1]: needs either'],
  'a misspelt selector': [
    second({ name: undefined, selector: { matchLabel: {} } }),
    'spec.sources[1].selector.matchLabel: unknown field; did you mean "matchLabels"?',
  ],
  "a source in Propagator's namespace": [second({ namespace: 'propagator-system' }), 'spec.sources[1].namespace: '],
  'a target that is one of the sources': [second({ namespace: 'away', name: 'out' }), 'spec.targets[0]'],
  'a target named like a source of another kind': [second({ kind: 'ConfigMap', namespace: 'away', name: 'out' })],
  'an unknown alias in from': [
    output({ from: ['bd'] }),
    'spec.output.from: no source has the alias "bd"; use one of db',
  ],
  'an entry that builds nothing': [entry({}), `${AT}: needs exactly one`],
  'an entry that builds twice': [entry({ template: '', dockerConfig: { from: ['db'] } }), `${AT}: needs exactly one`],
  'a key twice': [
    output({ data: ['a', 'b'].map((text) => ({ key: 'k', template: text })) }),
    'spec.output.data[1].key: an earlier entry',
  ],
  'an empty template': [template('')],
  'a placeholder that is not closed': [template('${db.user'), `${AT}.template: a \${ is never closed`],
  "a shell's variable": [template('${HOME}'), `${AT}.template: "\${HOME}" is not of the form`],
  'an unknown alias in a template': [template('${bd.user}'), `${AT}.template: no source has the alias "bd"`],
  'an unknown filter': [template('${db.user|upper}'), `${AT}.template: "\${db.user|upper}" has an unknown filter`],
  "a namespace's label": [template('${namespace.team}'), `${AT}.template: "\${namespace.team}" does not exist`],
  '1,001 placeholders': [template('${db.a}'.repeat(1001)), 'spec.output.data: has over 1000 placeholders'],
  'a bundle of nothing': [bundle({ from: [] }), `${AT}.certificates.from: is empty`],
  'a bundle of a bad key': [bundle({ from: ['db.a/b'] }), `${AT}.certificates.from: "a/b" is not`],
  'a password for PEM': [bundle({ password: 'x' }), `${AT}.certificates.password: is only for`],
  'a password that Java refuses': [bundle({ format: 'pkcs12', password: 'é' }), `${AT}.certificates.password: must be`],
  'a key filter without from': [{ ...template(''), renameKeys: { a: 'b' } }, 'spec.output.from: is empty'],
  'a token type': [output({ type: 'kubernetes.io/service-account-token' }), 'spec.output.type: cannot be'],
  'a bootstrap token type': [output({ type: 'bootstrap.kubernetes.io/token' }), 'spec.output.type: cannot be'],
  'a type without its keys': [
    template('', { type: 'kubernetes.io/tls' }),
    'spec.output.type: requires the key tls.crt',
  ],
  'a type for a ConfigMap': [bundle({}, { ...IN_CONFIG_MAP, type: 'Opaque' }), 'spec.output.type: is only for'],
  "a Secret's keys in a ConfigMap": [output(IN_CONFIG_MAP), 'spec.output.kind: would put values'],
  "a Secret's value in a ConfigMap": [template('${db.a}', IN_CONFIG_MAP), 'spec.output.kind: would put values'],
  "a Secret's logins in a ConfigMap": [
    entry({ dockerConfig: { from: ['db'] } }, IN_CONFIG_MAP),
    'spec.output.kind: would put values',
  ],
  'a lone Secret as a ConfigMap': [
    { ...MINIMAL.SharedResource, sources: undefined, output: IN_CONFIG_MAP },
    'spec.output.kind: would put values',
  ],
  'an exposed Secret': [output({ ...IN_CONFIG_MAP, expose: true })],
  "a Secret's certificates in a ConfigMap": [bundle({}, IN_CONFIG_MAP)],
  'a pull secret whose type comes from its source': [pulling({})],
  'a pull secret for nobody': [pulling({}, []), 'spec.imagePullSecret.serviceAccounts: is empty'],
  'a pull secret that is built without a type': [pulling(template('')), 'spec.imagePullSecret: needs a copy'],
  'a pull secret from a selector, without a type': [
    pulling({ sources: [{ as: 'db', kind: 'Secret', selector: { matchLabels: { a: 'b' } } }] }),
    'spec.imagePullSecret: needs a copy',
  ],
  'a pull secret from a ConfigMap, without a type': [
    pulling({ sources: [{ ...DB, kind: 'ConfigMap' }] }),
    'spec.imagePullSecret: needs a copy',
  ],
};

describe('the sources and the output of a SharedResource', () => {
  for (const [name, [change, expected]] of Object.entries(ROWS)) {
    it(`${expected ? 'refuses' : 'takes'} ${name}`, () => {
      const spec = JSON.parse(JSON.stringify({ ...VALID, ...change }));
      const problems = interpreted('SharedResource', spec).problems?.map(describeProblem) ?? [];
      const beginnings = problems.map((problem) => problem.slice(0, expected?.length));
      expect(beginnings, problems.join('\n')).to.deep.equal(expected ? [expected] : []);
    });
  }
});
