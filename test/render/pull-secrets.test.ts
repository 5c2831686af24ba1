import { expect } from 'chai';
import { EVERYTHING, NAMESPACE, render } from './helm.ts';

const ON = { injectPullSecrets: true };
const NAME = 'kubernetes.io/metadata.name';
const NOT_OURS = { key: NAME, operator: 'NotIn', values: [NAMESPACE] };

const configurationIn = (chart, name = 'propagator-pods') => chart.one('MutatingWebhookConfiguration', name);
const webhookWith = (values) => configurationIn(render(values)).webhooks[0];

describe('injectPullSecrets', () => {
  it('is off by default, so that no pod is sent to the webhook', () => {
    const chart = render();
    const resources = chart.objects.flatMap(({ webhooks = [] }) =>
      webhooks.flatMap(({ rules }) => rules.flatMap((rule) => rule.resources)),
    );
    expect(resources).to.include('secrets').and.not.to.include('pods');
    expect(chart.env('webhook').INJECT_PULL_SECRETS).to.equal('false');
  });

  it('reaches both processes', () => {
    const { env } = render(ON);
    expect([env('webhook').INJECT_PULL_SECRETS, env('syncer').INJECT_PULL_SECRETS]).to.deep.equal(['true', 'true']);
  });

  it('sends only the creation of pods', () => {
    const { rules, clientConfig } = webhookWith(ON);
    expect(rules).to.deep.equal([
      { apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'], scope: 'Namespaced' },
    ]);
    expect(clientConfig.service).to.include({ namespace: NAMESPACE, name: 'propagator-webhook', path: '/pods' });
  });

  it('fails open, after 2 s at most', () => {
    expect(webhookWith(ON)).to.include({ failurePolicy: 'Ignore', timeoutSeconds: 2, sideEffects: 'None' });
  });

  it("leaves out the release's own namespace", () => {
    expect(webhookWith(ON).namespaceSelector).to.deep.equal({ matchExpressions: [NOT_OURS] });
  });

  it('keeps to allowedNamespaces, and takes a name of digits as text', () => {
    expect(webhookWith({ ...ON, allowedNamespaces: ['a', '123'] }).namespaceSelector).to.deep.equal({
      matchExpressions: [NOT_OURS, { key: NAME, operator: 'In', values: ['a', '123'] }],
    });
  });

  it("gets cert-manager's CA as the other configurations do", () => {
    const chart = render(EVERYTHING);
    const { annotations } = configurationIn(chart).metadata;
    expect(annotations).to.have.property('cert-manager.io/inject-ca-from');
    expect(annotations).to.deep.equal(configurationIn(chart, 'propagator-defaults').metadata.annotations);
  });
});
