import { expect } from 'chai';
import { proxyFromEnvironment } from '../../../src/cli/cluster/proxy.ts';
import { Environment } from '../../../src/shared/environment.ts';

function chosen(server: string, variables: Record<string, string>) {
  const outer = process.env;
  process.env = variables;
  try {
    return proxyFromEnvironment(new URL(server), new Environment(variables))?.href;
  } finally {
    process.env = outer;
  }
}

describe("the environment's proxy", () => {
  const exemptions: [server: string, noProxy: string, isExempt: boolean][] = [
    ['localhost:6443', '', true],
    ['127.8.9.10', '', true],
    ['[::1]', '', true],
    ['api.acme.test', '', false],
    ['api.acme.test.', '', false],
    ['api.acme.test', '*', true],
    ['api.acme.test', 'a.test, ACME.test', true],
    ['api.acme.test', '.acme.test', true],
    ['api.acme.test', '*.acme.test', true],
    ['acme.test', '.acme.test', false],
    ['api.acme.test', 'me.test', false],
    ['api.acme.test', 'acme.test:443', true],
    ['api.acme.test:6443', 'acme.test:443', false],
    ['192.0.2.7:6443', 'a.test,192.0.2.0/24', true],
    ['192.0.2.7:6443', '192.0.2.7:6443', true],
    ['192.0.2.7', '192.0.2.128/25,192.0.2.0/99,::/0x', false],
    ['[2001:db8::7]', '2001:db8::/32', true],
    ['[2001:db8::7]', '2001:db8:0::7', true],
  ];
  for (const [server, NO_PROXY, isExempt] of exemptions) {
    it(`${server} with NO_PROXY "${NO_PROXY}", ${isExempt ? 'is not used' : 'is used'}`, () => {
      const proxy = chosen(`https://${server}`, { HTTPS_PROXY: 'http://proxy.test', NO_PROXY });
      expect(proxy).to.equal(isExempt ? undefined : 'http://proxy.test/');
    });
  }

  it("is that of the server's scheme, the one in capitals first, and never ALL_PROXY", () => {
    const both = { HTTPS_PROXY: 'a.test:3128', https_proxy: 'b.test', http_proxy: 'c.test' };
    expect(chosen('https://api.test', both)).to.equal('http://a.test:3128/');
    expect(chosen('http://api.test', both)).to.equal('http://c.test/');
    expect(chosen('https://api.test', { HTTP_PROXY: 'a.test', ALL_PROXY: 'b.test' })).to.equal(undefined);
  });

  it('that is no URL, is refused without its password', () => {
    expect(() => chosen('https://api.test', { HTTPS_PROXY: 'http://me:hunter2@' })).to.throw(
      /^HTTPS_PROXY is not an http, https or socks5 URL$/,
    );
  });
});
