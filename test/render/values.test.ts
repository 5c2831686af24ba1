import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { parse } from 'yaml';
import { Environment } from '../../src/shared/environment.ts';
import { readSyncerSettings } from '../../src/syncer/settings.ts';
import { readWebhookSettings } from '../../src/webhook/settings.ts';
import { CHART, render } from './helm.ts';

/** What each process makes of its variables. */
function settings(env) {
  const read = (component) => new Environment({ ...env(component), POD_NAME: 'pod' });
  return { webhook: readWebhookSettings(read('webhook')), syncer: readSyncerSettings(read('syncer')) };
}

describe('values', () => {
  it('default to what the processes do by themselves, but for the shutdown delay', () => {
    expect(settings(render().env)).to.deep.equal(settings(() => ({ SHUTDOWN_DELAY_SECONDS: '5' })));
  });

  it('reach the processes, large numbers and zeros included', () => {
    const { webhook, syncer } = settings(
      render({
        guards: {
          strictSelector: true,
          sourceImmutability: true,
          maxTargets: 1_000_000,
          maxResources: 2_000_000,
          authorizeAuthors: false,
          requireApproverRole: true,
          requireConsent: true,
          protectCopies: false,
        },
        batchSize: 7,
        excludedNamespaces: ['kube-*', 'vault'],
        allowedNamespaces: ['a', '123'],
        workloadRestarts: true,
        kubeletSyncSeconds: 0,
        logLevel: 'debug',
        certificates: { selfManaged: { lifetimeSeconds: 2_000_000, caLifetimeSeconds: 2_000_000_000 } },
        webhook: { port: 10_260, probePort: 10_261, shutdownDelaySeconds: 9 },
        syncer: { workers: 3, rateLimitQps: 40, burst: 50, resyncSeconds: 0, retryBaseMs: 10, retryMaxMs: 3_000_000 },
      }).env,
    );

    expect(webhook.policy)
      .to.deep.equal(syncer.policy)
      .and.to.deep.include({
        batchSize: 7,
        excludedNamespaces: ['kube-*', 'vault'],
        allowedNamespaces: ['a', '123'],
        requireConsent: true,
        authorizeAuthors: false,
        workloadRestarts: true,
        kubeletSyncSeconds: 0,
      });
    expect(webhook).to.deep.include({
      logLevel: 'debug',
      port: 10_260,
      probePort: 10_261,
      shutdownDelayMs: 9000,
      lifetimes: { leafMs: 2e9, authorityMs: 2e12 },
      guards: {
        strictSelector: true,
        sourceImmutability: true,
        maxTargets: 1e6,
        maxResources: 2e6,
        requireApproverRole: true,
        protectCopies: false,
      },
    });
    expect(syncer).to.deep.include({
      logLevel: 'debug',
      limits: { concurrency: 3, perSecond: 40, burst: 50 },
      resyncSeconds: 0,
      retry: { baseMs: 10, maxMs: 3e6 },
    });
  });

  it("for Reloader's annotations reach the processes", () => {
    for (const autoReloadAll of [false, true]) {
      const compat = { annotations: ['reloader'], reloader: { autoReloadAll } };
      const { webhook, syncer } = settings(
        render({ workloadRestarts: true, compat, syncer: { maxConcurrentRestarts: 3 } }).env,
      );
      expect(webhook.policy)
        .to.deep.equal(syncer.policy)
        .and.to.deep.include({ reloader: { autoReloadAll }, compatTools: [] });
      expect(syncer.maxConcurrentRestarts).to.equal(3);
    }
  });

  for (const [problem, values, named] of [
    ['a misspelt guard', { guards: { strictSelectors: true } }, 'strictSelectors'],
    ['a guard given as text', { guards: { protectCopies: 'false' } }, 'protectCopies'],
    ['a negative time for the kubelet', { kubeletSyncSeconds: -1 }, 'kubeletSyncSeconds'],
    ['a batch of 0', { batchSize: 0 }, 'batchSize'],
    ['no restart at a time', { syncer: { maxConcurrentRestarts: 0 } }, 'maxConcurrentRestarts'],
    ['reloader but no rights on workloads', { compat: { annotations: ['reloader'] } }, 'needs workloadRestarts'],
    [
      'autoReloadAll but no reloader',
      { workloadRestarts: true, compat: { reloader: { autoReloadAll: true } } },
      'autoReloadAll needs reloader',
    ],
    ['a glob among the allowed namespaces', { allowedNamespaces: ['team-*'] }, 'allowedNamespaces'],
    ['no excluded namespaces, which would mean the default ones', { excludedNamespaces: [] }, 'excludedNamespaces'],
    ['retry bounds in the wrong order', { syncer: { retryBaseMs: 1000, retryMaxMs: 999 } }, 'retryMaxMs'],
    ['an unknown certificate mode', { certificates: { mode: 'auto' } }, 'mode'],
    ['the secret mode without a Secret', { certificates: { mode: 'secret' } }, 'certificates.secret.name'],
    [
      "the secret mode with the chart's own Secret",
      { certificates: { mode: 'secret', secret: { name: 'propagator-webhook-tls' } } },
      'certificates.secret.name',
    ],
  ] as const) {
    it(`are refused with ${problem}`, () => {
      expect(() => render(values)).to.throw(named);
    });
  }

  it('are all in docs/values.md', () => {
    const page = readFileSync('docs/values.md', 'utf8');
    const undocumented = (value, path) => {
      if ([path, path.replace(/^(webhook|syncer)\./, '<process>.')].some((name) => page.includes(`\`${name}\``)))
        return [];
      const children = value?.constructor === Object ? Object.entries(value) : [];
      return children.length > 0 ? children.flatMap(([key, child]) => undocumented(child, `${path}.${key}`)) : [path];
    };
    const values = parse(readFileSync(`${CHART}/values.yaml`, 'utf8'));
    expect(Object.entries(values).flatMap(([key, value]) => undocumented(value, key))).to.deep.equal([]);
  });
});
