import { expect } from 'chai';
import { settingsFrom } from './requests.ts';

describe("the webhook's variables", () => {
  it('unset or blank, the documented defaults', () => {
    const { guards, policy } = settingsFrom({ PROTECT_COPIES: ' ', AUTHORIZE_AUTHORS: '', BATCH_SIZE: '' });
    expect(guards).to.deep.equal({
      strictSelector: false,
      sourceImmutability: false,
      maxTargets: undefined,
      maxResources: 4000,
      requireApproverRole: false,
      protectCopies: true,
    });
    expect(policy).to.deep.include({
      batchSize: 5,
      kubeletSyncSeconds: 90,
      metricRangeSeconds: {},
      requireConsent: false,
      excludedNamespaces: ['kube-system', 'kube-public', 'kube-node-lease'],
    });
  });

  for (const [variable, field] of Object.entries({
    STRICT_SELECTOR_GUARD: 'strictSelector',
    ENFORCE_SOURCE_IMMUTABILITY: 'sourceImmutability',
    REQUIRE_APPROVER_ROLE: 'requireApproverRole',
    PROTECT_COPIES: 'protectCopies',
    REQUIRE_CONSENT: 'requireConsent',
  })) {
    it(`${variable}, eight words in any case and nothing else`, () => {
      const read = (value) => {
        const { guards, policy } = settingsFrom({ [variable]: value });
        return { ...guards, ...policy }[field];
      };
      for (const word of ['1', 'true', ' YES ', 'On\n']) expect(read(word), word).to.equal(true);
      for (const word of ['0', 'False', 'no', '\tOFF']) expect(read(word), word).to.equal(false);
      for (const word of ['y', '2', 'enabled', '"true"', 'tru']) expect(() => read(word), word).to.throw(variable);
    });
  }

  for (const [variable, values] of Object.entries({
    BATCH_SIZE: ['0', '-1', '1.5', '1e3', '0x10', '5 namespaces', '2147483648'],
    KUBELET_SYNC_SECONDS: ['-1', '90s'],
    MAX_TARGETS: ['0', 'none'],
    EXCLUDED_NAMESPACES: [',', 'a b', 'kube-.*'],
    CERT_LIFETIME_SECONDS: ['1', '90d'],
    TLS_CERT_FILE: ['without-a-key.crt'],
  })) {
    it(`${variable} that cannot be understood, an error that names it`, () => {
      for (const value of values) expect(() => settingsFrom({ [variable]: value }), value).to.throw(variable);
    });
  }
});
