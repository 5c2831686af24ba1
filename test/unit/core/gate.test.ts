import { expect } from 'chai';
import fc from 'fast-check';
import { dueRestarts, withSeen } from '../../../src/syncer/rollout/restart-list.ts';
import { intentOf, SEED } from './fixtures.ts';
import { namesOf, Simulation, workloadIn } from './simulation.ts';

const strategyOf = (intervalSeconds, onFailure, timeoutSeconds = 5) => ({
  batchSize: 1,
  intervalSeconds,
  restartWorkloads: true,
  healthGate: { timeoutSeconds, onFailure },
});
const isBad = (value) => value.startsWith('bad');

describe('a health gate, whatever users do and the canary refuses', () => {
  const FAULTS = ['refusing', 'refusingRestarts', 'cutOff'];
  const move = fc.record({
    value: fc.constantFrom('v1', 'other', 'bad', 'bad', 'bad2'),
    pin: fc.constantFrom(undefined, undefined, undefined, undefined, undefined, 1, 2),
    mishap: fc.constantFrom(undefined, undefined, undefined, undefined, 'undo', 'deletion'),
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
    for (const { value, pin, mishap, suspend, fault, timeoutSeconds, seconds } of moves) {
      mend()[fault]?.add('n00');
      if (mishap === 'undo') simulation.undo('n00');
      if (mishap === 'deletion') simulation.scene.objects.delete('n00');
      const pinnedRevision = simulation.revisions.has(pin) ? pin : undefined;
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
        play(given, ({ revisions, rollout }) => expect(revisions.get(rollout.stableRevision)).not.to.satisfy(isBad));
      }),
      SEED,
    );
  });

  it('lets no further namespace have a bad value that the canary has', () => {
    // A canary that refuses its write is passed over, and one whose copy is gone has no value.
    const landing = storyOf(move.filter(({ fault, mishap }) => fault !== 'refusing' && mishap !== 'deletion'));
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
    simulation.change('bad').run(1).scene.objects.delete('n00');
    expect(simulation.run(1).values()).to.deep.equal(['bad', 'v1']);
  });

  it('restarts nothing onto a revision that has failed', () => {
    const simulation = new Simulation(namesOf(2), strategyOf(0, 'halt')).run();
    simulation.refusingRestarts.add('n00');
    expect(simulation.change('bad').run(10).rollout.phase).to.equal('Halted');
    simulation.refusingRestarts.clear();
    expect(simulation.run(10).running.get('n00').value).to.equal('v1');
  });

  it('restarts no workload onto the value that it runs with, unless its restart or its copy was interfered with', () => {
    const plain = storyOf(move.filter(({ fault, mishap }) => !mishap && (!fault || fault === 'refusing')));
    fc.assert(
      fc.property(plain, (given) => void expect(play(given).needlessRestarts).to.equal(0)),
      SEED,
    );
  });

  it('lets a fix through to every workload', () => {
    fc.assert(
      fc.property(story, (given) => {
        const { rollout, running } = play(given).change('fixed').run();
        expect(rollout.phase).to.equal('Complete');
        expect([...running.values()].map(({ value }) => value)).to.deep.equal(Array(given.size).fill('fixed'));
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
      expect(retreat().run(1).rollout).to.deep.include({ phase: 'Complete', restarts: [] });
      expect(simulation.running.get('n00').revision).to.equal(1);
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
    'its labels': (object) => Object.assign(object.metadata.labels, { team: 'theirs' }),
    'its data': (object) => Object.assign(object.data, { injected: 'x' }),
  };
  for (const [what, alter] of Object.entries(alterations)) {
    it(`has its workload restarted although ${what} never match`, () => {
      const spec = { targets: [{ namespace: 'n00' }], copyMetadata: { labels: { team: 'ours' } } };
      const { scene, rollout } = new Simulation(namesOf(1), {}).setSpec(spec).run();
      alter(scene.objects.get('n00'));
      const [verdict] = scene.plan(intentOf(spec), { v: 'v1' }).targets;
      expect(verdict.action).to.equal('update');

      const restarts = [{ workload: workloadIn('n00'), copy: 'app', revision: 1, gated: false, awaitsCopy: true }];
      const findCopy = () => ({ verdict, stamp: 1 });
      expect(dueRestarts(withSeen({ ...rollout, restarts }, findCopy), findCopy)).to.have.length(1);
    });
  }
});
