import { expect } from 'chai';
import { EVERYTHING, OWN_SECRET, render } from './helm.ts';

const configurationsOf = (values) => render(values).objects.filter(({ kind }) => kind.endsWith('WebhookConfiguration'));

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
        const optOuts = configurationsOf(values).map(
          ({ metadata }) => metadata.annotations?.['admissions.enforcer/disabled'],
        );
        expect(optOuts).to.deep.equal(['true', 'true', 'true']);
      });
    });
  }
});
