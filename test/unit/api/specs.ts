// Valid specs to vary, and generators of specs that are valid, nearly valid or anything at all.
import fc from 'fast-check';
import { interpret } from '../../../src/shared/api/interpret.ts';
import { kindNamed } from '../../../src/shared/api/kinds/index.ts';
import { Environment } from '../../../src/shared/environment.ts';
import { readPolicy } from '../../../src/shared/settings.ts';

export const POLICY = readPolicy(new Environment({}));
export const SEEDED = { seed: 1, numRuns: 300 };

export const MINIMAL = {
  SharedResource: { source: { kind: 'Secret', name: 'db' }, targets: [{ namespace: 'away' }] },
  ConfigPropagation: {
    sourceRef: { namespace: 'vault', name: 'db' },
    namespaceSelector: { matchLabels: { team: 'a' } },
  },
  SecretMirror: { fromNamespace: 'vault' },
};

export const interpreted = (kind, spec, policy = POLICY): any =>
  interpret(kindNamed(kind), spec, { kind, namespace: 'home', name: 'db', uid: '' }, policy);

const anyJson = fc.jsonValue({ maxDepth: 3 });
const word = fc.constantFrom('a', 'b', 'c', 'db', 'constructor');

/** Values that follow the schema, except that each part is, `noise` times in 20, any JSON at all. */
export function following(schema, noise = 0): fc.Arbitrary<any> {
  const shaped = () => {
    if (schema.enum) return fc.constantFrom(...schema.enum.flatMap((each) => [each, each.toUpperCase()]));
    if (schema.type === 'string') return word;
    if (schema.type === 'boolean') return fc.boolean();
    if (schema.type === 'integer') return fc.integer({ min: schema.minimum, max: schema.minimum + 5 });
    if (schema.type !== 'array' && schema.type !== 'object') return fc.nat(5);
    if (schema.items) return fc.array(following(schema.items, noise), { minLength: 1, maxLength: 2 });
    const options = { maxKeys: 2, noNullPrototype: true, requiredKeys: schema.required ?? [] };
    if (!schema.properties) return fc.dictionary(word, following(schema.additionalProperties, noise), options);
    const fields = Object.entries(schema.properties).map(([name, field]) => [name, following(field, noise)]);
    return fc.record(Object.fromEntries(fields), options);
  };
  return noise
    ? fc.oneof({ arbitrary: shaped(), weight: 20 - noise }, { arbitrary: anyJson, weight: noise })
    : shaped();
}
