import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { EVERYTHING, render } from './helm.ts';

const promtool = (...args) => execFileSync('promtool', args, { encoding: 'utf8', stdio: 'pipe' });

describe('monitoring', () => {
  let chart, alerts, queries, folder;

  before(() => {
    chart = render(EVERYTHING);
    alerts = chart.one('PrometheusRule', 'propagator-alerts').spec;
    const dashboard = JSON.parse(chart.one('ConfigMap', 'propagator-dashboard').data['propagator.json']);
    queries = dashboard.panels.flatMap(({ targets }) =>
      targets.map(({ expr }) => expr.replaceAll('$__rate_interval', '5m')),
    );
    folder = mkdtempSync(join(tmpdir(), 'propagator-rules-'));
  });

  after(() => rmSync(folder, { recursive: true }));

  function checkRules(rules) {
    const file = join(folder, 'rules.json');
    writeFileSync(file, JSON.stringify(rules));
    return promtool('check', 'rules', file);
  }

  it('has valid alert rules', () => {
    expect(checkRules(alerts)).to.include('SUCCESS');
  });

  // It evaluates every rule for each minute of a day.
  it('alerts when it should, and only then', () => {
    expect(promtool('test', 'rules', 'test/render/alerts.test.yaml')).to.include('SUCCESS');
  }).timeout(120_000);

  it('has a dashboard of valid queries', () => {
    const rules = queries.map((expr, index) => ({ record: `query_${index}`, expr }));
    expect(checkRules({ groups: [{ name: 'dashboard', rules }] })).to.include('SUCCESS');
  });

  it('queries only metrics that the source defines', () => {
    const source = readdirSync('src', { recursive: true })
      .filter((file) => file.endsWith('.ts'))
      .map((file) => readFileSync(join('src', file), 'utf8'))
      .join();
    const names = JSON.stringify([alerts, queries]).match(/propagator_\w+/g);
    expect(names.filter((name) => !source.includes(`'${name.replace(/_bucket$/, '')}'`))).to.deep.equal([]);
  });

  it('scrapes the probe port of both processes', () => {
    const { selector, endpoints } = chart.one('ServiceMonitor', 'propagator-metrics').spec;
    const service = chart.one('Service', 'propagator-metrics');
    expect(service.metadata.labels).to.include(selector.matchLabels);

    const { targetPort } = service.spec.ports.find(({ name }) => name === endpoints[0].port);
    for (const component of ['webhook', 'syncer']) {
      const containerPort = Number(chart.env(component).PROBE_PORT);
      expect(chart.pod(component).spec.containers[0].ports).to.deep.include({ name: targetPort, containerPort });
    }
  });
});
