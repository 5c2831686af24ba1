import { expect } from 'chai';
import fc from 'fast-check';
import { isBad } from '../../simulation/cluster.ts';
import { namesOf, Simulation } from '../../simulation/simulation.ts';
import { SEED } from './fixtures.ts';

const strategyOf = (intervalSeconds, onFailure, timeoutSeconds = 5) => ({
  batchSize: 1,
  intervalSeconds,
  restartWorkloads: true,
  healthGate: { timeoutSeconds, onFailure },
});

describe('a health gate, whatever users do and the canary refuses', () => {
  const FAULTS = ['refusing', 'refusingRestarts', 'cutOff'];
  const move = fc.record({
    value: fc.constantFrom('v1', 'other', 'bad', 'bad', 'bad2'),
    pin: fc.constantFrom(undefined, undefined, undefined, undefined, undefined, 1, 2),
    accident: fc.constantFrom(undefined, undefined, undefined, undefined, 'undo', 'deletion'),
    suspend: fc.constantFrom(false, false, true),
    fault: fc.constantFrom(undefined, undefined, ...FAULTS),
    timeoutSeconds: fc.constantFrom(5, 5, 5, 6),
    seconds: fc.constantFrom(0.1, 1, 7),
  });
  const storyOf = (moves) =>
    fc.record({
      size: fc.integer({ min: 1, max: 3 }),
      intervalSeconds: fc.constantFrom(0, 2),
      onFailure: fc.constantFrom('rollback', 'halt'),
      moves: fc.array(moves, { minLength: 2, maxLength: 6 }),
    });
  const story = storyOf(move);

  /** Plays the moves with a check after each, and ends with no fault left. */
  function play({ size, intervalSeconds, onFailure, moves }, check = (_: Simulation) => {}) {
    const simulation = new Simulation(namesOf(size), strategyOf(intervalSeconds, onFailure)).run();
    const mend = () => {
      for (const fault of FAULTS) simulation[fault].clear();
      return simulation;
    };
    for (const { value, pin, accident, suspend, fault, timeoutSeconds, seconds } of moves) {
      mend()[fault]?.add('n00');
      const [app, { now }] = [simulation.cluster.apps.get('n00'), simulation.cluster];
      if (accident === 'undo' && !app.isHealthy(now)) app.undo();
      if (accident === 'deletion') simulation.cluster.deleteCopy('n00');
      const pinnedRevision = simulation.cluster.revisions.has(pin) ? pin : undefined;
      simulation
        .setSpec({ suspend, pinnedRevision })
        .setStrategy(strategyOf(intervalSeconds, onFailure, timeoutSeconds));
      check(simulation.change(value).run(seconds));
    }
    check(mend().setSpec({ suspend: false, pinnedRevision: undefined }).run());
    return simulation;
  }

  it('never takes a bad value for stable', () => {
    fc.assert(
      fc.property(story, (given) => {
        play(given, (each) => expect(each.valueOfRevision(each.rollout.stableRevision)).not.to.satisfy(isBad));
      }),
      SEED,
    );
  });

  it('lets no further namespace have a bad value that the canary has', () => {
    // A canary that refuses its write is passed over, and one whose copy is gone has no value.
    const landing = storyOf(move.filter(({ fault, accident }) => fault !== 'refusing' && accident !== 'deletion'));
    fc.assert(
      fc.property(landing, (given) => {
        play(given, (simulation) => expect(simulation.values().filter(isBad).length).to.be.at.most(1));
      }),
      SEED,
    );
  });

  it('sends a newer value to no other namespace while the canary cannot be read', () => {
    const simulation = new Simulation(namesOf(2), strategyOf(0, 'halt')).run();
    simulation.cutOff.add('n00');
    simulation.change('bad').run(1);
    expect(simulation.change('bad2').run(10).values()).to.deep.equal(['bad', 'v1']);
  });

  it('sends a value to no other namespace while the canary, whose restart is owed, gets its deleted copy back', () => {
    const simulation = new Simulation(namesOf(2), strategyOf(0, 'halt')).run();
    simulation.refusingRestarts.add('n00');
    simulation.change('bad').run(1).cluster.deleteCopy('n00');
    expect(simulation.run(1).values()).to.deep.equal(['bad', 'v1']);
  });

  it("fails when a restart is undone to another CR's, and not when that CR restarts the workload again", () => {
    const phaseAfter = (mark) => {
      const simulation = new Simulation(namesOf(2), strategyOf(0, 'halt'), 1000).run();
      const app = simulation.cluster.apps.get('n00');
      app.mark = 'SharedResource/home/other (12345678) revision 1';
      simulation.change('v2').run(0.5);
      app.mark = mark;
      return simulation.run().rollout.phase;
    };
    expect(phaseAfter('SharedResource/home/other (12345678) revision 1')).to.equal('Halted');
    expect(phaseAfter('SharedResource/home/other (12345678) revision 2')).to.equal('Complete');
  });

  it('restarts nothing onto a revision that has failed', () => {
    const simulation = new Simulation(namesOf(2), strategyOf(0, 'halt')).run();
    simulation.refusingRestarts.add('n00');
    expect(simulation.change('bad').run(10).rollout.phase).to.equal('Halted');
    simulation.refusingRestarts.clear();
    expect(simulation.run(10).cluster.apps.get('n00').value).to.equal('v1');
  });

  it('restarts no workload onto the value that it runs with, unless its restart or its copy was interfered with', () => {
    const plain = storyOf(move.filter(({ fault, accident }) => !accident && (!fault || fault === 'refusing')));
    fc.assert(
      fc.property(plain, (given) => void expect(play(given).needlessRestarts).to.equal(0)),
      SEED,
    );
  });

  it('lets a fix through to every workload', () => {
    fc.assert(
      fc.property(story, (given) => {
        const { rollout, cluster } = play(given).change('fixed').run();
        expect(rollout.phase).to.equal('Complete');
        expect([...cluster.apps.values()].map(({ value }) => value)).to.deep.equal(Array(given.size).fill('fixed'));
      }),
      SEED,
    );
  });
});

describe('a workload whose copy refuses a write', () => {
  let simulation;
  beforeEach(() => {
    simulation = new Simulation(namesOf(2), strategyOf(0, 'rollback')).run();
  });

  const retreats = {
    'the source is restored': () => simulation.change('v1'),
    'the stable revision is pinned': () => simulation.setSpec({ pinnedRevision: 1 }),
  };
  for (const [how, retreat] of Object.entries(retreats)) {
    it(`is not restarted when ${how}`, () => {
      simulation.refusing.add('n00').add('n01');
      simulation.change('bad').run(1);
      expect(retreat().run(1).rollout).to.include({ phase: 'Complete', restarts: undefined });
      expect(simulation.cluster.apps.get('n00').mark).to.match(/revision 1$/);
    });
  }

  it('stays unproven when that write is its rollback, which is reported as done without it', () => {
    simulation.change('bad').run(1).refusing.add('n00');
    expect(simulation.run(10).rollout.phase).to.equal('RolledBack');
    simulation.refusing.clear();
    expect(simulation.change('bad2').run(1).values()).to.deep.equal(['bad2', 'v1']);
  });
});

describe('a copy that has the revision, and that something keeps altering', () => {
  const alterations = {
    'its labels': (cluster) => cluster.edit('n00', { labels: { team: 'theirs' } }),
    'its data': (cluster) => cluster.edit('n00', { data: { injected: 'x' } }),
  };
  for (const [what, alter] of Object.entries(alterations)) {
    /** Each pass finds the copy altered again. */
    const altered = () => {
      const simulation = new Simulation(namesOf(2), strategyOf(0, 'halt'))
        .setSpec({ copyMetadata: { labels: { team: 'ours' } } })
        .run();
      const play = (seconds) => {
        for (let pass = 0; pass < seconds * 10; pass++, simulation.cluster.now += 100) {
          simulation.step();
          alter(simulation.cluster);
        }
      };
      return { simulation, play };
    };

    it(`has its workload restarted although ${what} never match`, () => {
      const { simulation, play } = altered();
      simulation.change('v2');
      play(1);
      expect(simulation.report.plan.targets[0].action).to.equal('update');
      expect(simulation.cluster.apps.get('n00').value).to.equal('v2');
    });

    it(`is judged under a later revision with the same content although ${what} never match`, () => {
      const { simulation, play } = altered();
      simulation.change('bad');
      play(1);
      simulation.setSpec({ suspend: true }).change('other');
      play(1);
      simulation.setSpec({ suspend: false }).change('bad');
      play(10);
      expect(simulation.rollout).to.include({ phase: 'Halted', revision: 4 });
      expect(simulation.values()).to.deep.equal(['bad', 'v1']);
    });
  }
});

describe('a syncer that crashes as a rollout completes', () => {
  it('has not deleted the revision that its stored state would roll back to', () => {
    for (let writes = 0; writes < 15; writes++) {
      const simulation = new Simulation(namesOf(1), strategyOf(0, 'rollback'))
        .setSpec({ revisionHistoryLimit: 1 })
        .run();
      let left = writes;
      simulation.crashes = () => left-- === 0;
      expect(simulation.change('v2').run(5).rollout, `after ${writes} writes`).to.include({ stableRevision: 2 });
    }
  });
});
