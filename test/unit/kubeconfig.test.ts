import { expect } from 'chai';
import { serviceKubeconfig } from '../../src/shared/kube/kubeconfig.ts';

function contextWith(variables: Record<string, string>) {
  const outer = process.env;
  process.env = variables;
  try {
    return serviceKubeconfig(undefined)();
  } finally {
    process.env = outer;
  }
}

describe('a service without KUBECONFIG', () => {
  it("in a pod, uses the service account's token and CA, and no proxy", () => {
    const folder = '/var/run/secrets/kubernetes.io/serviceaccount';
    const context = contextWith({
      KUBERNETES_SERVICE_HOST: '::1',
      KUBERNETES_SERVICE_PORT: '6443',
      HTTPS_PROXY: 'a.test',
    });
    expect(context.server.href).to.equal('https://[::1]:6443/');
    expect(context).to.deep.include({
      proxy: undefined,
      cluster: { 'certificate-authority': `${folder}/ca.crt` },
      user: { tokenFile: `${folder}/token` },
    });
  });

  it('outside a pod, does not start', () => {
    expect(() => contextWith({})).to.throw('not running in a pod');
  });
});
