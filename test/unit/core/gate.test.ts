import { expect } from 'chai';
import fc from 'fast-check';
import { judgeConditions } from '../../../src/core/status/conditions.ts';
import { ACCEPT_FROM, ACCEPT_RESTARTS_FROM, HOLD, RETRY } from '../../../src/shared/api/markers.ts';
import { isBad } from '../../simulation/cluster.ts';
import { namesOf, Simulation } from '../../simulation/simulation.ts';
import { SEED } from './fixtures.ts';

/** Each run is a whole history, and test/simulation plays many more. */
const FEW = { ...SEED, numRuns: 20 };

const strategyOf = (intervalSeconds, onFailure, timeoutSeconds = 5) => ({
  batchSize: 1,
  intervalSeconds,
  restartWorkloads: true,
  healthGate: { timeoutSeconds, onFailure, bakeSeconds: 0 },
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
      const app = simulation.cluster.apps.get('n00');
      if (accident === 'undo' && !app.isHealthy()) app.undo();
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
      FEW,
    );
  });

  it('lets no further namespace have a bad value that the canary has', () => {
    // A canary that refuses its write is passed over, and one whose copy is gone has no value.
    const landing = storyOf(move.filter(({ fault, accident }) => fault !== 'refusing' && accident !== 'deletion'));
    fc.assert(
      fc.property(landing, (given) => {
        play(given, (simulation) => expect(simulation.values().filter(isBad).length).to.be.at.most(1));
      }),
      FEW,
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
      simulation.run(2).change('v2').run(0.5);
      app.mark = mark;
      return simulation.run().rollout.phase;
    };
    expect(phaseAfter('SharedResource/home/other (12345678) revision 1')).to.equal('Halted');
    expect(phaseAfter('SharedResource/home/other (12345678) revision 2')).to.equal('Complete');
  });

  describe('when somebody edits the copy while its pods are starting', () => {
    function editedTrial(annotations) {
      const simulation = new Simulation(namesOf(2), strategyOf(0, 'halt'), 1000).run();
      simulation
        .change('bad')
        .run(0.5)
        .cluster.edit('n00', { data: { v: 'by hand' }, annotations });
      simulation.cluster.apps.get('n00').value = 'by hand';
      return simulation.run(10);
    }

    it('fails, although the copy is repaired before they turn ready', () => {
      const simulation = editedTrial({});
      expect([simulation.rollout.phase, simulation.values()]).to.deep.equal(['Halted', ['bad', 'v1']]);
    });

    it('restarts those pods when the revision is tried again, each time, and judges it on the new ones', () => {
      const simulation = editedTrial({ [HOLD]: 'indefinitely' });
      const app = simulation.cluster.apps.get('n00');
      simulation.cluster.edit('n00', { annotations: { [HOLD]: undefined } });
      simulation.run(1).setStrategy(strategyOf(1, 'halt')).run(0.5);
      expect(app.value).to.equal('bad');

      simulation.cluster.edit('n00', { data: { v: 'by hand' } });
      app.value = 'by hand';
      simulation.run(10).setStrategy(strategyOf(2, 'halt')).run(10);
      expect([simulation.rollout.phase, app.value, simulation.values()]).to.deep.equal([
        'Halted',
        'bad',
        ['bad', 'v1'],
      ]);
    });
  });

  it('judges the canary of a CR without its status when the only other copy is held and edited', () => {
    const simulation = new Simulation(namesOf(2), { ...strategyOf(0, 'halt'), batchSize: 2 }).run();
    simulation
      .change('bad')
      .run(1)
      .cluster.edit('n01', { data: { v: 'by hand' }, annotations: { [HOLD]: 'indefinitely' } });
    expect(simulation.loseStatus(true).run(10).rollout).to.include({
      phase: 'Halted',
      failedWorkload: 'Deployment/n00/web',
    });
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
      FEW,
    );
  });

  it('lets a fix through to every workload', () => {
    fc.assert(
      fc.property(story, (given) => {
        const { rollout, cluster } = play(given).change('fixed').run();
        expect(rollout.phase).to.equal('Complete');
        expect([...cluster.apps.values()].map(({ value }) => value)).to.deep.equal(Array(given.size).fill('fixed'));
      }),
      FEW,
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

  it("is not reported as back when that write is its rollback, and is the next revision's canary", () => {
    simulation.change('bad').run(1).refusing.add('n00');
    expect(simulation.run(10).rollout.phase).to.equal('Halted');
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

describe('a canary that turns unhealthy in its pause', () => {
  const withPause = (strategy = {}) => {
    const waves = [{ name: 'canary', namespaceSelector: { matchLabels: { ring: 'canary' } }, pauseSeconds: 60 }];
    const simulation = new Simulation(namesOf(3), { ...strategyOf(0, 'rollback'), waves, ...strategy });
    simulation.cluster.setNamespace('n00', { labels: { ring: 'canary' } });
    return simulation.run();
  };

  it('fails the gate although every other copy is held', () => {
    const simulation = withPause();
    for (const name of ['n01', 'n02']) simulation.cluster.edit(name, { annotations: { [HOLD]: 'indefinitely' } });
    expect(simulation.change('late').run().rollout).to.include({ phase: 'RolledBack', stableRevision: 1 });
  });

  it('fails the gate although every other copy refused the revision before', () => {
    const simulation = withPause({ type: 'immediate' });
    simulation.refusing.add('n01').add('n02');
    expect(simulation.change('v2').run(70).rollout.phase).to.equal('Complete');
    expect(simulation.change('late').run(20).rollout).to.include({ phase: 'RolledBack', stableRevision: 2 });
  });
});

describe('a workload that a failed revision broke', () => {
  it('counts like any other once it has recovered', () => {
    const simulation = new Simulation(namesOf(2), strategyOf(0, 'rollback'), 1000).run().change('bad').run();
    simulation.change('v1').run().cluster.apps.get('n00').isBroken = true;
    expect(simulation.change('v2').run().rollout.phase).to.equal('Complete');
  });
});

describe('a canary that vanishes', () => {
  const inBatchOfTwo = () => new Simulation(namesOf(3), { ...strategyOf(0, 'halt'), batchSize: 2 }, 1000).run();

  it('is not excused by a neighbour whose copy was never written', () => {
    const simulation = inBatchOfTwo();
    simulation.crashes = () => simulation.values()[0] === 'bad';
    simulation.change('bad');
    while (simulation.values()[0] !== 'bad') simulation.step();
    simulation.crashes = () => false;
    simulation.cluster.apps.delete('n00');
    simulation.refusing.add('n01');
    expect(simulation.run(20).values()).to.deep.equal(['bad', 'v1', 'v1']);
  });

  it('does not hide that its copy was held and edited', () => {
    const simulation = inBatchOfTwo().change('v2').run(0.1);
    simulation.cluster.edit('n00', { annotations: { [HOLD]: 'indefinitely' }, data: { v: 'by hand' } });
    simulation.cluster.apps.get('n00').isScaledToZero = true;
    expect(simulation.run().rollout.failure).to.contain('held and edited');
  });
});

describe('a bad value that has halted at its canary', () => {
  const waves = [{ name: 'canary', namespaceSelector: { matchLabels: { ring: 'canary' } }, pauseSeconds: 60 }];
  const strategy = (timeoutSeconds?) => ({
    batchSize: 5,
    waves,
    restartWorkloads: true,
    healthGate: timeoutSeconds && { timeoutSeconds, onFailure: 'halt' },
  });
  const withCanary = (timeoutSeconds?) => {
    const simulation = new Simulation(namesOf(3), strategy(timeoutSeconds), 1000);
    simulation.cluster.setNamespace('n00', { labels: { ring: 'canary' } });
    return simulation.run();
  };
  const retry = (simulation) => simulation.setStrategy(strategy(6));
  const sequels = {
    'the canary is scaled to zero, and it is tried again': (each) =>
      (retry(each).cluster.apps.get('n00').isScaledToZero = true),
    'the canary is deleted, and it is tried again': (each) => retry(each).cluster.apps.delete('n00'),
    'the canary is made again, and it is tried again': (each) => retry(each).cluster.deploy('n00'),
    'the CR is made again, with an edit of another key': (each) => each.loseStatus(true).change('bad', 'y'),
    'the CR is made again, and its copies went with it': (each) => each.loseStatus(false).cluster.copies.clear(),
    'the gate is removed and put back under suspend': (each) =>
      retry(each.setSpec({ suspend: true }).setStrategy(strategy()).run(1))
        .run(1)
        .setSpec({ suspend: false }),
  };
  for (const [what, happen] of Object.entries(sequels)) {
    it(`stays there when ${what}`, () => {
      const simulation = withCanary(5).change('bad').run();
      happen(simulation);
      expect(simulation.run(200).resource.condition('Stalled')).to.not.equal(undefined);
      expect(simulation.values().slice(1)).to.not.include('bad');
      simulation.cluster.deploy('n00');
      expect(simulation.change('fixed').run().values()).to.deep.equal(['fixed', 'fixed', 'fixed']);
    });
  }

  it('does so too when the gate is added during the pause', () => {
    const simulation = retry(withCanary().change('bad').run(10));
    expect(simulation.run(200).values()).to.deep.equal(['bad', 'v1', 'v1']);
  });
});

describe('a canary whose copy is restored from a backup, and whose pods come up on that', () => {
  it('fails the gate', () => {
    const simulation = new Simulation(namesOf(2), strategyOf(0, 'halt')).run();
    const { metadata, data } = simulation.cluster.copies.get('n00');
    simulation.change('bad').run(1).cluster.put('n00', metadata, data);
    simulation.cluster.apps.get('n00').value = 'v1';
    expect(simulation.run().rollout.failure).to.contain('replaced with other content');
  });
});

describe('a CR that is restored with its status, and without its stored revisions', () => {
  it('stores the content again, and restarts nothing', () => {
    const simulation = new Simulation(namesOf(2), strategyOf(0, 'rollback')).run().change('v2').run();
    const { rollout } = simulation;
    Object.assign(simulation.loseStatus(false), { rollout, key: 'of another uid' }).run(60);
    expect(simulation.rollout.phase).to.equal('Complete');
    expect(simulation.rollout.history.map(({ revision }) => simulation.valueOfRevision(revision))).to.deep.equal([
      'v2',
      'v2',
    ]);
    expect(simulation.needlessRestarts).to.equal(0);
  });
});

describe('a rollback that a hold keeps from the canary', () => {
  it('says so', () => {
    const simulation = new Simulation(namesOf(2), strategyOf(0, 'rollback')).run().change('bad').run(1);
    simulation.cluster.edit('n00', { annotations: { [HOLD]: 'indefinitely' } });
    const [ready] = judgeConditions(simulation.run().report, [], []);
    expect(ready.message).to.contain('The rollback to revision 1 has not reached n00');
  });
});

describe('a first wave that allows no restarts', () => {
  it('is not replaced as the canary by a later wave', () => {
    const wave = (name, pauseSeconds) => ({ name, namespaceSelector: { matchLabels: { ring: name } }, pauseSeconds });
    const simulation = new Simulation(namesOf(3), { ...strategyOf(0, 'halt'), waves: [wave('a', 0), wave('b', 60)] });
    for (const [name, ring, restarts] of [
      ['n00', 'a', ''],
      ['n01', 'b', 'home'],
      ['n02', 'b', ''],
    ]) {
      const annotations = { [ACCEPT_FROM]: 'home', [ACCEPT_RESTARTS_FROM]: restarts };
      simulation.cluster.setNamespace(name, { labels: { ring }, annotations });
    }
    simulation.setSpec({ authorization: 'consent' }).run();
    expect(simulation.change('late').run().values()).to.deep.equal(['v1', 'v1', 'v1']);
    expect(simulation.report.blocker.reason).to.equal('NoEvidence');
  });
});

describe('a workload whose operator takes restarts back', () => {
  function reverted(size) {
    const simulation = new Simulation(namesOf(size), strategyOf(0, 'halt'), 1000).run();
    const app = simulation.cluster.apps.get('n00');
    app.reshape({ revertsAfterMs: 500 });
    return { simulation, app };
  }

  it('holds nothing up once it is annotated as the failure advises', () => {
    const { simulation, app } = reverted(2);
    expect(simulation.change('v2').run().rollout.failure).to.contain('restart: "never"');
    app.reshape({ restart: 'never' });
    simulation.annotations = { [RETRY]: '1' };
    expect(simulation.run().values()).to.deep.equal(['v2', 'v2']);
  });

  it('is judged again on a retry, although every copy has the revision and its pods have been healthy for a while', () => {
    const { simulation, app } = reverted(1);
    simulation.change('v2').run(5);
    app.deletePods();
    expect(simulation.run().rollout).to.include({ phase: 'Halted', unrecovered: undefined });
    app.isBroken = true;
    simulation.annotations = { [RETRY]: '1' };
    expect(simulation.run().rollout.stableRevision).to.equal(1);
  });
});
