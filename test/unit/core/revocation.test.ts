import { expect } from 'chai';
import { HOLD, REVOKED } from '../../../src/shared/api/markers.ts';
import { namesOf, Simulation } from '../../simulation/simulation.ts';

const waves = [{ name: 'canary', namespaceSelector: { matchLabels: { ring: 'canary' } } }];
const gated = (more = {}, healthGate = {}) => ({
  batchSize: 1,
  restartWorkloads: true,
  healthGate: { timeoutSeconds: 20, ...healthGate },
  waves,
  ...more,
});

function leaked(strategy: object = gated()) {
  const simulation = new Simulation(namesOf(3), { batchSize: 3 }).setSpec({ revisionHistoryLimit: 3 });
  simulation.cluster.setNamespace('n00', { labels: { ring: 'canary' } });
  simulation.run().setStrategy(strategy).run();
  for (const app of simulation.cluster.apps.values()) app.value = 'v1';
  return simulation;
}

function revoke(simulation: Simulation, revision = 1) {
  simulation.annotations = { [REVOKED]: String(revision) };
  return simulation.run(0);
}

const everywhere = ({ cluster, names }: Simulation) => ({
  copies: names.map((name) => cluster.valueIn(name)),
  pods: names.map((name) => cluster.apps.get(name)!.value),
  stored: [...cluster.revisions.keys()],
});
const only = (value: string, stored = [2]) => ({ copies: [value, value, value], pods: [value, value, value], stored });

describe('a revocation', () => {
  const PHASES: Record<string, [strategy: object, value: string, seconds: number, spec?: object]> = {
    settling: [gated({ settleSeconds: 100 }), 'v2', 1],
    'outside a window': [gated({ windows: [{ start: '03:00', end: '04:00' }] }), 'v2', 1],
    'awaiting an approval': [gated({ waves: [{ ...waves[0], requireApproval: true }] }), 'v2', 1],
    'between batches': [gated({ intervalSeconds: 100 }), 'v2', 1],
    'between waves': [gated({ waves: [{ ...waves[0], pauseSeconds: 100 }] }), 'v2', 1],
    baking: [gated({}, { bakeSeconds: 100 }), 'v2', 1],
    'on trial': [gated(), 'bad', 1],
    halted: [gated({}, { onFailure: 'halt' }), 'bad', 30],
    'rolled back': [gated(), 'bad', 30],
    suspended: [gated(), 'v2', 1, { suspend: true }],
    complete: [gated(), 'v2', 30],
  };
  for (const [phase, [strategy, value, seconds, spec = {}]] of Object.entries(PHASES)) {
    const inPhase = () => leaked(strategy).setSpec(spec).change(value).run(seconds);

    it(`${phase}, replaces the value everywhere at once`, () => {
      const simulation = revoke(inPhase());
      expect(everywhere(simulation)).to.deep.equal(only(value));
      expect(simulation.rollout).to.include({ phase: 'Complete', stableRevision: 2 });
    });

    it(`${phase}, does so after a crash before any one write`, () => {
      for (let crashAt = 1, writes = Infinity; crashAt <= writes; crashAt++) {
        const simulation = inPhase();
        writes = 0;
        simulation.crashes = () => ++writes === crashAt;
        expect(everywhere(revoke(simulation)), `write ${crashAt}`).to.deep.equal(only(value));
      }
    });
  }

  it('passes a hold and keeps it, and leaves a held copy that was edited', () => {
    const simulation = leaked();
    const annotations = { [HOLD]: 'indefinitely' };
    simulation.cluster.edit('n01', { annotations });
    simulation.cluster.edit('n02', { annotations, data: { other: 'mine' } });
    revoke(simulation.change('v2').run(1));
    expect(everywhere(simulation)).to.deep.include({ copies: ['v2', 'v2', 'v1'], pods: ['v2', 'v2', 'v1'] });
    expect(simulation.change('v3').run(100).values()).to.deep.equal(['v3', 'v2', 'v1']);
  });

  it('lets no later content past the gate, or past suspend', () => {
    const simulation = revoke(leaked().setSpec({ suspend: true }).change('v2').run(1));
    expect(simulation.change('bad').run(100).values()).to.deep.equal(['v2', 'v2', 'v2']);
    expect(simulation.setSpec({ suspend: false }).run(5).values()).to.deep.equal(['bad', 'v2', 'v2']);
    expect(simulation.run(100).values()).to.deep.equal(['v2', 'v2', 'v2']);
  });

  it('serves the content that was meant, if the source has moved on before the syncer sees it', () => {
    const simulation = leaked(gated({ intervalSeconds: 100 }, { bakeSeconds: 0 }))
      .change('v2')
      .run(1)
      .change('bad');
    expect(revoke(simulation).values()).to.deep.equal(['v2', 'v2', 'v2']);
    expect(simulation.run(100).values()).to.deep.equal(['bad', 'v2', 'v2']);
    expect(simulation.run(300).values()).to.deep.equal(['v2', 'v2', 'v2']);
  });

  it('serves neither the old content nor its pin again', () => {
    const simulation = revoke(leaked().change('v2').run(1));
    for (const goBack of [
      () => simulation.change('v1'),
      () => simulation.change('v2').setSpec({ pinnedRevision: 1 }),
    ]) {
      goBack().run(100);
      expect([simulation.resource.condition('Stalled')?.reason, everywhere(simulation)]).to.deep.equal([
        'Revoked',
        only('v2'),
      ]);
    }
  });

  it('does not serve the old content again, though there is no history', () => {
    const simulation = revoke(new Simulation(namesOf(2), { batchSize: 2 }).run().change('v2').run());
    expect(simulation.change('v1').run().values()).to.deep.equal(['v2', 'v2']);
  });

  it('sets nothing off on a CR that is restored with the annotation', () => {
    const simulation = revoke(leaked().change('v2').run(1));
    expect(simulation.change('bad').loseStatus(false).run(5).values()).to.deep.equal(['bad', 'v2', 'v2']);
  });

  it('does not send out content that fails a check', () => {
    const simulation = leaked()
      .setSpec({ contentChecks: [{ key: 'v', is: 'nonEmpty' }] })
      .change(' ')
      .run(1);
    expect(everywhere(revoke(simulation))).to.deep.equal(only('v1', []));
  });
});
