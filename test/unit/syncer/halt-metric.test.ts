import { expect } from 'chai';
import { Registry } from 'prom-client';
import { sharedResource } from '../../../src/shared/api/kinds/shared-resource.ts';
import { RETRY } from '../../../src/shared/api/markers.ts';
import { Processor } from '../../../src/shared/processor.ts';
import { CustomResourceCache } from '../../../src/syncer/cache/custom-resources.ts';
import { MemoryQuotas } from '../../../src/syncer/cache/memory-quotas.ts';
import { createMetrics } from '../../../src/syncer/report/metrics.ts';
import { isBad } from '../../simulation/cluster.ts';
import { namesOf, Simulation } from '../../simulation/simulation.ts';
import { policyOf } from '../core/fixtures.ts';

const WAVES = [{ name: 'first', namespaceSelector: { matchLabels: { ring: 'first' } } }];

/** Four namespaces. With waves, the first two are the canary. The new value harms the pods that start once it has reached `failsIn`. */
function shop({ failsIn = 'n00', onFailure = 'halt', ...strategy }: any) {
  const healthGate = { timeoutSeconds: 5, bakeSeconds: 0, onFailure };
  const simulation = new Simulation(namesOf(4), { batchSize: 1, restartWorkloads: true, healthGate, ...strategy });
  for (const name of ['n00', 'n01']) simulation.cluster.setNamespace(name, { labels: { ring: 'first' } });
  simulation.run(100).onWrite = (namespace, { v }) => {
    if (namespace !== failsIn || v !== 'v2') return;
    simulation.cluster.harm.isHarmful = (_, value) => value === 'v2' || isBad(value);
  };
  return simulation.change('v2').run(100);
}

/** Whether a syncer that reads the CR afresh reports the metric. */
async function isReported({ resource: { spec, status } }: Simulation) {
  const owner = { kind: 'SharedResource', namespace: 'home', name: 'app' };
  const client: any = { get: async () => ({ metadata: { ...owner, uid: 'uid', resourceVersion: '1' }, spec, status }) };
  const cache = new CustomResourceCache(
    client,
    policyOf({ WORKLOAD_RESTARTS: 'true' }),
    new MemoryQuotas(),
    new Processor(),
    () => {},
  );
  await cache.readLive({ key: 'SharedResource/home/app', kind: sharedResource, owner });
  const registry = new Registry();
  createMetrics(registry, {
    resources: () => cache.all.values(),
    haltingWorkloads: () => [],
    links: () => [],
    overQuota: () => [],
    queueDepth: () => 0,
    isLeader: () => true,
  });
  const series = 'propagator_halted_in_canary{kind="SharedResource",cr_namespace="home",cr_name="app"} 1';
  return (await registry.metrics()).includes(series);
}

describe('propagator_halted_in_canary', () => {
  for (const [where, options, failsIn, expected] of [
    ['in the first wave', { waves: WAVES }, 'n00', true],
    ['in the second batch of the first wave', { waves: WAVES }, 'n01', true],
    ['after the first wave', { waves: WAVES }, 'n02', false],
    ['in the first batch, without waves', { batchSize: 2 }, 'n00', true],
    ['after a batch has passed, without waves', {}, 'n01', false],
  ] as const) {
    it(`is ${expected ? 1 : 'absent'} for a halt ${where}`, async () => {
      const simulation = shop({ ...options, failsIn });
      expect(simulation.rollout).to.include({ phase: 'Halted', failedWorkload: `Deployment/${failsIn}/web` });
      expect(await isReported(simulation)).to.equal(expected);
    });
  }

  it('is 1 when the next revision halts in the canary too, and ends with the fix', async () => {
    const simulation = shop({ waves: WAVES }).change('bad2').run(100);
    expect(simulation.rollout).to.include({ phase: 'Halted', revision: 3 });
    expect(await isReported(simulation)).to.equal(true);

    expect(simulation.change('fixed').run(100).rollout.phase).to.equal('Complete');
    expect(await isReported(simulation)).to.equal(false);
  });

  it('is absent after a rollback', async () => {
    const simulation = shop({ waves: WAVES, onFailure: 'rollback' });
    expect(simulation.rollout.phase).to.equal('RolledBack');
    expect(await isReported(simulation)).to.equal(false);
  });

  for (const [name, waves] of Object.entries({ 'with waves': WAVES, 'without waves': undefined })) {
    it(`stays absent when a revision that went further is retried ${name}`, async () => {
      const simulation = shop({ waves, failsIn: 'n02' });
      const { attempt } = simulation.rollout.progress;
      simulation.annotations = { [RETRY]: 'again' };
      expect(simulation.run(100).rollout.phase).to.equal('Halted');
      expect(simulation.rollout.progress.attempt).to.equal(attempt + 1);
      expect(await isReported(simulation)).to.equal(false);
    });
  }

  it('is absent while a workload beyond the canary is still down from an earlier revision', async () => {
    const simulation = shop({ waves: WAVES, failsIn: 'n02' });
    simulation.change('bad').run(100);
    expect(simulation.rollout).to.include({ phase: 'Halted', revision: 3, wave: 'first' });
    expect(await isReported(simulation)).to.equal(false);
  });

  it('is absent for a status without the record of its revision, as the previous release stored it', async () => {
    const simulation = shop({ waves: WAVES });
    simulation.rollout = { ...simulation.rollout, revisions: undefined, evidence: undefined, unrecovered: undefined };
    expect(await isReported(simulation)).to.equal(false);
  });
});
