import { expect } from 'chai';
import { redact } from '../../src/shared/kube/redact.ts';

const DENIED = 'admission webhook "policy.example.com" denied the request';
const WITHHELD = `${DENIED}; its reason is withheld, since it may quote the Secret`;
const holding = (value) => ({ data: { a: btoa(value) } });
const applied = {
  metadata: { annotations: { 'kubectl.kubernetes.io/last-applied-configuration': '{"stringData":{"a":"hunter2"}}' } },
};

describe('redacting a refusal', () => {
  for (const [condition, secret, quoted, expected] of [
    ['a value', holding('hunter2'), 'no hunter2!', `${DENIED}: no [redacted]!`],
    ['base64', holding('hunter2'), btoa('hunter2'), `${DENIED}: [redacted]`],
    ['JSON', holding('hunter2\n"two"'), '"hunter2\\n\\"two\\""', `${DENIED}: "[redacted]"`],
    ["Go's JSON", holding('a<b>&cd'), 'a\\u003cb\\u003e\\u0026cd', `${DENIED}: [redacted]`],
    [
      'one line of many',
      holding('user=admin\r\npassword=x1'),
      'bad line password=x1',
      `${DENIED}: bad line [redacted]`,
    ],
    ['stringData', { stringData: { a: 'hunter2' } }, 'hunter2', `${DENIED}: [redacted]`],
    ['what kubectl last applied', applied, 'hunter2', `${DENIED}: [redacted]`],
    ['a checksum', undefined, 'f'.repeat(64), `${DENIED}: [redacted]`],
    ['a short value', holding('4711'), 'the PIN 4711 is weak', WITHHELD],
    ['a short value inside a word', holding('ea'), 'it is weak', `${DENIED}: it is weak`],
    ["a short value in the API server's own words", holding('the'), 'no', `${DENIED}: no`],
    ['an empty value', holding(''), 'no', `${DENIED}: no`],
  ] as any) {
    it(`that holds ${condition}`, () => expect(redact(`${DENIED}: ${quoted}`, [secret])).to.equal(expected));
  }
});
