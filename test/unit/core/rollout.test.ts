import { expect } from 'chai';
import fc from 'fast-check';
import { worthKeeping } from '../../../src/core/revisions/history.ts';
import { workloadIn } from '../../simulation/cluster.ts';
import { namesOf, Simulation } from '../../simulation/simulation.ts';
import { intentOf, SEED } from './fixtures.ts';

const wave = (name, pauseSeconds?) => ({ name, namespaceSelector: { matchLabels: { ring: name } }, pauseSeconds });

const GATED = { batchSize: 2, intervalSeconds: 0, restartWorkloads: true };

describe('a rollout', () => {
  const shape = fc.record({
    rings: fc.array(fc.constantFrom('canary', 'early', 'none'), { minLength: 1, maxLength: 10 }),
    batchSize: fc.integer({ min: 1, max: 4 }),
    intervalSeconds: fc.integer({ min: 1, max: 3 }),
  });
  const build = ({ rings, ...strategy }, extra = {}) => {
    const simulation = new Simulation(namesOf(rings.length), {
      ...strategy,
      waves: [wave('canary', 10), wave('early')],
      ...extra,
    });
    for (const [index, ring] of rings.entries())
      simulation.cluster.setNamespace(simulation.names[index], { labels: { ring } });
    return simulation.run();
  };

  it('writes each namespace once, wave by wave, within the size and at the pace', () => {
    fc.assert(
      fc.property(shape, (given) => {
        const { batches, names, rollout } = build(given).change('v2').run();
        const waveOf = (name) => ['canary', 'early', 'none'].indexOf(given.rings[names.indexOf(name)]);
        expect(batches.flatMap(({ namespaces }) => namespaces)).to.deep.equal(
          names.toSorted((a, b) => waveOf(a) - waveOf(b)),
        );
        for (const [index, { namespaces, time }] of batches.entries()) {
          expect(namespaces.length).to.be.at.most(given.batchSize);
          expect(new Set(namespaces.map(waveOf))).to.have.length(1);
          if (index === 0) continue;
          const leavesCanary = waveOf(batches[index - 1].namespaces[0]) === 0 && waveOf(namespaces[0]) > 0;
          expect(time - batches[index - 1].time).to.equal(leavesCanary ? 10_000 : given.intervalSeconds * 1000);
        }
        expect(rollout).to.include({ phase: 'Complete', revision: 2, stableRevision: 2 });
      }),
      SEED,
    );
  });

  it('serves every namespace in turn, at the same pace, under a source that never rests and targets that never work', () => {
    fc.assert(
      fc.property(fc.integer({ min: 1, max: 3 }), fc.subarray(namesOf(8), { maxLength: 6 }), (batchSize, refusing) => {
        const simulation = new Simulation(namesOf(8), { batchSize, intervalSeconds: 1 }).run().change('v2');
        for (const name of refusing) simulation.refusing.add(name);
        const turns = Math.ceil(8 / batchSize);
        for (let tick = 0; tick < 2 * turns - 1; tick++) {
          simulation.data = { v: `w${tick}`, other: 'x' };
          simulation.run(0.5);
        }
        expect(simulation.batches).to.have.length(turns);
        expect(new Set(simulation.batches.flatMap(({ namespaces }) => namespaces))).to.have.length(8);
      }),
      SEED,
    );
  });

  it('completes without a few targets that keep failing, but not without more than a batch of them', () => {
    const simulation = new Simulation(namesOf(6), { batchSize: 2, intervalSeconds: 1 }).run();
    for (const name of namesOf(2)) simulation.refusing.add(name);
    expect(simulation.change('v2').run(20).rollout.phase).to.equal('Complete');

    for (const name of namesOf(6)) simulation.refusing.add(name);
    expect(simulation.change('v3').run(20).rollout.phase).to.equal('Progressing');
    simulation.refusing.clear();
    simulation.change('v3').run(1);
    expect(simulation.values().filter((value) => value === 'v3')).to.have.length(2);
  });

  it('under a gate lets a bad value reach one batch, which it then undoes', () => {
    fc.assert(
      fc.property(shape, fc.constantFrom('rollback', 'halt'), (given, onFailure) => {
        const simulation = build(
          { ...given, rings: ['canary', ...given.rings] },
          { restartWorkloads: true, healthGate: { timeoutSeconds: 5, onFailure } },
        )
          .change('bad')
          .run();
        const { batches, rollout, names } = simulation;
        expect(batches).to.have.length(1);
        expect(rollout).to.include({
          phase: onFailure === 'halt' ? 'Halted' : 'RolledBack',
          revision: 2,
          stableRevision: 1,
        });
        const stillBad = onFailure === 'halt' ? batches[0].namespaces : [];
        expect(simulation.values()).to.deep.equal(names.map((name) => (stillBad.includes(name) ? 'bad' : 'v1')));

        expect(new Set(simulation.change('fixed').run().values())).to.have.keys('fixed');
        expect(simulation.rollout).to.include({ phase: 'Complete', stableRevision: 3 });
      }),
      { ...SEED, numRuns: 15 },
    );
  });

  it('gives the workloads their full timeout, and no more', () => {
    const simulation = new Simulation(namesOf(4), { ...GATED, healthGate: { timeoutSeconds: 30 } }).run().change('bad');
    expect(simulation.run(29.9).rollout.phase).to.equal('Progressing');
    expect(simulation.run(0.6).rollout).to.include({
      phase: 'RolledBack',
      failedWorkload: workloadIn('n00'),
    });
    expect(simulation.rollout.failure).to.match(
      /^after 30 s, pods ready on the value: 0 of 1; pod web-\S+ is not ready$/,
    );
  });

  it('tries a failed revision again when the strategy changes, and only then', () => {
    const simulation = new Simulation(namesOf(4), { ...GATED, healthGate: { timeoutSeconds: 1 } })
      .run()
      .change('bad')
      .run();
    expect(simulation.change('bad').run(1000).batches).to.deep.equal([]);
    simulation.setStrategy({ ...GATED, healthGate: { timeoutSeconds: 2 } });
    expect(simulation.run().batches).to.have.length(1);
    expect(simulation.rollout).to.include({ phase: 'RolledBack', revision: 2 });
  });

  it('under a gate keeps a series of bad values in one batch of namespaces, which the fix reaches first', () => {
    const simulation = new Simulation(namesOf(6), {
      ...GATED,
      healthGate: { timeoutSeconds: 30, onFailure: 'halt' },
    }).run();
    for (const value of ['bad1', 'bad2', 'bad3']) simulation.change(value).run(1);
    expect(simulation.run().values()).to.deep.equal(['bad3', 'bad3', 'v1', 'v1', 'v1', 'v1']);
    expect(simulation.change('fixed').run().batches[0].namespaces).to.deep.equal(['n00', 'n01']);
  });

  describe('with a canary that refuses its write', () => {
    const withCanary = (strategy) => {
      const simulation = new Simulation(namesOf(3), {
        batchSize: 2,
        intervalSeconds: 0,
        waves: [wave('canary', 10)],
        ...strategy,
      });
      simulation.cluster.setNamespace('n00', { labels: { ring: 'canary' } });
      simulation.run().refusing.add('n00');
      return simulation.change('v2');
    };

    it('retries it during the pause, and pauses in full once it has landed', () => {
      const simulation = withCanary({}).run(5);
      simulation.refusing.clear();
      expect(simulation.run(9).values()).to.deep.equal(['v2', 'v1', 'v1']);
      expect(simulation.run(2).values()).to.deep.equal(['v2', 'v2', 'v2']);
    });

    it('goes on without it after the pause, unless there is a gate', () => {
      expect(withCanary({}).run(11).values()).to.deep.equal(['v1', 'v2', 'v2']);
      expect(
        withCanary({ ...GATED, healthGate: {} })
          .run(30)
          .values(),
      ).to.deep.equal(['v1', 'v1', 'v1']);
    });
  });

  it('does not take a revision for stable that no target has received', () => {
    const simulation = new Simulation(namesOf(1), { ...GATED, healthGate: {} }).run();
    simulation.refusing.add('n00');
    expect(simulation.change('bad').run(5).rollout).to.include({ phase: 'Progressing', stableRevision: 1 });
  });
});

describe('a workload that is still unproven when its rollout is complete', () => {
  const gated = { restartWorkloads: true, healthGate: {} };
  const unproven = { workload: workloadIn('n00'), copy: 'app', revision: 1, gated: true };
  let simulation;

  beforeEach(() => {
    simulation = new Simulation(namesOf(1), gated);
    expect(simulation.run().rollout.phase).to.equal('Complete');
    simulation.cluster.apps.get('n00').isBroken = true;
    simulation.rollout.restarts = [{ ...unproven, restartTime: new Date(0).toISOString() }];
  });

  it('stays listed, and gets the full timeout under the next revision', () => {
    simulation.step();
    expect(simulation.change('v1', 'another key').run(299).rollout.phase).to.equal('Progressing');
    expect(simulation.run(2).rollout).to.include({ phase: 'RolledBack', failedWorkload: workloadIn('n00') });
  });

  it('is forgotten when the gate is removed', () => {
    simulation.setStrategy({ restartWorkloads: true });
    simulation.step();
    expect(simulation.rollout.restarts).to.equal(undefined);
  });
});

describe('the revisions worth keeping', () => {
  const history = [1, 2, 3, 4, 5].map((revision) => ({ revision, time: '' }));
  const cases: [object, object, number[]][] = [
    [{ revisionHistoryLimit: 2 }, { revision: 5, stableRevision: 5 }, [4, 5]],
    [{ revisionHistoryLimit: 1 }, { revision: 5, stableRevision: 2 }, [2, 5]],
    [{ revisionHistoryLimit: 1, pinnedRevision: 1 }, { revision: 5, stableRevision: 5 }, [1, 5]],
    [{}, { revision: 5, stableRevision: 5 }, []],
  ];
  for (const [spec, state, expected] of cases) {
    it(`are ${JSON.stringify(expected)} for ${JSON.stringify({ ...spec, ...state })}`, () => {
      expect(worthKeeping({ history, ...state } as any, intentOf(spec)).map(({ revision }) => revision)).to.deep.equal(
        expected,
      );
    });
  }
});
