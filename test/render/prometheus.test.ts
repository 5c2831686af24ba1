import { expect } from 'chai';
import { Environment } from '../../src/shared/environment.ts';
import { readSyncerSettings } from '../../src/syncer/settings.ts';
import { readWebhookSettings } from '../../src/webhook/settings.ts';
import { render } from './helm.ts';

const url = 'https://prometheus.monitoring:9091/prefix';

/** The variables as the container gets them from Kubernetes. */
function expanded(env: Record<string, string | undefined>) {
  const expand = (value?: string) => value?.replaceAll(/\$\$|\$\(\w+\)/g, (found) => (found === '$$' ? '$' : 'pod'));
  return new Environment(Object.fromEntries(Object.entries(env).map(([name, value]) => [name, expand(value)])));
}

/** Where the file that a variable of the syncer names comes from. */
function sourceOf({ pod, env }, variable) {
  const [, folder, file] = /^(.+)\/(.+)$/.exec(env('syncer')[variable]);
  const { containers, volumes } = pod('syncer').spec;
  const mount = containers[0].volumeMounts.find(({ mountPath }) => mountPath === folder);
  expect(mount, 'a subPath would never be renewed').to.not.have.property('subPath');
  const { secret, configMap } = volumes.find(({ name }) => name === mount.name);
  const { key } = (secret ?? configMap).items.find(({ path }) => path === file);
  return secret ? `Secret ${secret.secretName} ${key}` : `ConfigMap ${configMap.name} ${key}`;
}

/** The egress rules that these values add. */
function openedBy(prometheus, policy = {}, component = 'syncer') {
  const egress = (values) => render(values).one('NetworkPolicy', `propagator-${component}`).spec.egress;
  const usual = egress({ networkPolicy: { enabled: true } }).map((rule) => JSON.stringify(rule));
  const rules = egress({ prometheus, networkPolicy: { enabled: true, prometheus: policy } });
  return rules.filter((rule) => !usual.includes(JSON.stringify(rule)));
}

describe('the values for Prometheus', () => {
  it('give the syncer each query as it was written, and the webhook their names', () => {
    const queries = {
      'error-rate': 'sum(rate(errors{namespace="${namespace}", path=~"/a\\\\.b$"}[1m]))\n  > 0',
      dollars: `label_replace(up, "a", '$1 $$ $(POD_NAME) $$(POD_NAME) $$$', "b", "(.*)")`,
    };
    const { env } = render({ prometheus: { url, queries } });
    const { prometheus } = readSyncerSettings(expanded(env('syncer')));
    expect(Object.fromEntries(prometheus.queries)).to.deep.equal(queries);
    expect(prometheus.url.href).to.equal(url);
    expect(readWebhookSettings(expanded(env('webhook'))).policy.metricNames).to.have.members(Object.keys(queries));
  });

  it('leave out a query that is set to null', () => {
    const { env } = render({ prometheus: { url, queries: { kept: 'up', removed: null } } });
    expect(env('syncer').METRIC_QUERIES).to.equal('{"kept":"up"}');
  });

  it('mount the token and the CA in the syncer alone', () => {
    const chart = render({
      prometheus: { url, token: { secretName: 'reader', key: 'bearer' }, ca: { secretName: '123' } },
    });
    expect(sourceOf(chart, 'PROMETHEUS_TOKEN_FILE')).to.equal('Secret reader bearer');
    expect(sourceOf(chart, 'PROMETHEUS_CA_FILE')).to.equal('Secret 123 ca.crt');
    for (const other of ['webhook', 'uninstall']) expect(JSON.stringify(chart.pod(other))).to.not.match(/prometheus/i);
  });

  it('mount the headers in the syncer alone', () => {
    const chart = render({ prometheus: { url, headers: { secretName: 'tenant', key: null } } });
    expect(sourceOf(chart, 'PROMETHEUS_HEADERS_FILE')).to.equal('Secret tenant headers.json');
    expect(JSON.stringify(chart.pod('webhook'))).to.not.match(/prometheus/i);
  });

  it('take the CA from a ConfigMap too', () => {
    const chart = render({ prometheus: { url, ca: { configMapName: 'trust', key: 'bundle.pem' } } });
    expect(sourceOf(chart, 'PROMETHEUS_CA_FILE')).to.equal('ConfigMap trust bundle.pem');
    expect(chart.env('syncer')).to.not.have.property('PROMETHEUS_TOKEN_FILE');
  });

  for (const [problem, prometheus, named] of [
    ['queries and no URL', { queries: { errors: 'up' } }, 'need prometheus.url'],
    ['a token and no URL', { token: { secretName: 'reader' } }, 'need prometheus.url'],
    ['headers and no URL', { headers: { secretName: 'tenant' } }, 'need prometheus.url'],
    ['a URL without a scheme', { url: 'prometheus:9090' }, 'url'],
    ['two sources for the CA', { url, ca: { secretName: 'a', configMapName: 'b' } }, 'not both'],
    ['a name that no CR could use', { url, queries: { 'error rate': 'up' } }, 'error rate'],
    ['a blank query', { url, queries: { errors: ' ' } }, 'errors'],
  ] as const) {
    it(`are refused with ${problem}`, () => {
      expect(() => render({ prometheus })).to.throw(named);
    });
  }

  describe('with network policies', () => {
    for (const [address, port] of [
      [url, 9091],
      ['http://prometheus', 80],
      ['https://user:123@prometheus/a:1', 443],
      ['http://[fd00::1]', 80],
      ['http://[fd00::1]:9090', 9090],
    ] as const) {
      it(`let the syncer out to port ${port} for ${address}`, () => {
        expect(openedBy({ url: address })).to.deep.equal([{ ports: [{ port }] }]);
      });
    }

    it('keep to the given peers and ports', () => {
      const peers = [{ namespaceSelector: { matchLabels: { team: 'monitoring' } } }];
      expect(openedBy({ url }, { peers, ports: [10_902] })).to.deep.equal([{ ports: [{ port: 10_902 }], to: peers }]);
    });

    it('open nothing for the other pods, or without a URL', () => {
      expect(openedBy({ url }, {}, 'webhook')).to.be.empty;
      expect(openedBy({ url }, {}, 'uninstall')).to.be.empty;
      expect(openedBy({}, { ports: [9090] })).to.be.empty;
    });
  });

  // A null removes the chart's default, as `helm upgrade --reuse-values` does for a key that the release lacks.
  describe('among reused values', () => {
    const older = { guards: { maxCopiesPerNamespace: null }, networkPolicy: { enabled: true, prometheus: null } };

    it('may be missing', () => {
      expect(render({ ...older, prometheus: null }).objects).to.deep.equal(
        render({ networkPolicy: { enabled: true } }).objects,
      );
    });

    it('keep their defaults when only some are set', () => {
      const [token, ca] = [{ secretName: 'reader' }, { configMapName: 'trust' }];
      const prometheus = { url, queries: null, token: { ...token, key: null }, ca: { ...ca, key: null } };
      expect(render({ ...older, prometheus }).objects).to.deep.equal(
        render({ networkPolicy: { enabled: true }, prometheus: { url, token, ca } }).objects,
      );
    });
  });
});
