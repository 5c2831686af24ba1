import { expect } from 'chai';
import { HAD_STABLE, HOLD } from '../../../src/shared/api/markers.ts';
import { CopyQuota } from '../../../src/syncer/cache/copy-quota.ts';
import { namesOf, Simulation } from '../../simulation/simulation.ts';

const gated = (healthGate, more = {}) => ({ batchSize: 1, restartWorkloads: true, healthGate, ...more });
/** The simulation's clock starts at 00:16:40. */
const windows = [{ start: '00:00', end: '00:20' }];
const CLOSES_AT = 1_200_000;

describe('a revision that is replaced during its trial by one that must wait', () => {
  it('is rolled back although the new content fails a check', () => {
    const simulation = new Simulation(namesOf(3), gated({ timeoutSeconds: 20 }));
    simulation.setSpec({ contentChecks: [{ key: 'v', is: 'nonEmpty' }] }).run();
    simulation.change('bad').run(5).change(' ').run(10);
    expect(simulation.values()).to.deep.equal(['bad', 'v1', 'v1']);
    simulation.run(10);
    expect(simulation.values()).to.deep.equal(['v1', 'v1', 'v1']);
    expect(simulation.cluster.apps.get('n00')!.value).to.equal('v1');
  });

  for (const [onFailure, value] of [
    ['rollback', 'v1'],
    ['halt', 'bad'],
  ]) {
    it(`follows onFailure: ${onFailure} although the window has closed`, () => {
      const simulation = new Simulation(namesOf(3), gated({ timeoutSeconds: 60, onFailure }, { windows })).run(60);
      simulation.cluster.now = CLOSES_AT - 10_000;
      simulation.change('bad').run(15).change('v3').run(3600);
      expect(simulation.values()).to.deep.equal([value, 'v1', 'v1']);
      expect(simulation.run().values()).to.deep.equal(['v3', 'v3', 'v3']);
    });
  }

  it('stays where its workloads have passed', () => {
    const strategy = gated({ timeoutSeconds: 60 }, { windows, intervalSeconds: 30 });
    const simulation = new Simulation(namesOf(3), strategy).run(120);
    simulation.cluster.now = CLOSES_AT - 10_000;
    simulation.change('v2').run(15).change('v3').run(3600);
    expect(simulation.values()).to.deep.equal(['v2', 'v1', 'v1']);
  });
});

describe('a return to the stable content', () => {
  const metrics = [{ name: 'errors', max: 0.5 }];

  it('waits for neither bake time nor metrics', () => {
    const strategy = gated({ timeoutSeconds: 20, bakeSeconds: 30, onFailure: 'halt', metrics }, { intervalSeconds: 0 });
    const simulation = new Simulation(namesOf(4), strategy).run().change('v2').run(75);
    expect(simulation.values()).to.deep.equal(['v2', 'v2', 'v2', 'v1']);
    for (const name of simulation.names) simulation.unmeasured.add(name);
    simulation.change('v1').run(5);
    expect([simulation.rollout.phase, ...simulation.values()]).to.deep.equal(['Complete', 'v1', 'v1', 'v1', 'v1']);
  });

  it('does not wait for a metric that the platform has taken away', () => {
    const simulation = new Simulation(namesOf(3), gated({ bakeSeconds: 30 })).run().change('v2').run(40);
    simulation.setStrategy(gated({ metrics: [{ name: 'gone', max: 1 }] })).setSpec({ pinnedRevision: 1 });
    expect(simulation.run(10).values()).to.deep.equal(['v1', 'v1', 'v1']);
  });
});

describe('an undo to a revision that has completed', () => {
  it('waits for no window', () => {
    const simulation = new Simulation(namesOf(2), gated({ bakeSeconds: 5 }, { windows })).run(30).change('v2').run(30);
    simulation.cluster.now = CLOSES_AT;
    expect(simulation.values()).to.deep.equal(['v2', 'v2']);
    expect(simulation.setSpec({ pinnedRevision: 1 }).run(8).values()).to.deep.equal(['v1', 'v1']);
  });
});

describe('a CR that is restored from a backup', () => {
  it('adopts the copies that have its content, though no window is open', () => {
    const simulation = new Simulation(namesOf(2), { batchSize: 1, windows }).run(30);
    simulation.cluster.now = CLOSES_AT;
    simulation.loseStatus(true).run(10);
    expect([simulation.rollout.phase, simulation.syncer.view.copiesOf().length]).to.deep.equal(['Complete', 2]);
  });

  it('goes on when the source is put back, though it came with a status and without its revisions', () => {
    const waves = [{ name: 'canary', namespaceSelector: { matchLabels: { ring: 'canary' } }, pauseSeconds: 100 }];
    const simulation = new Simulation(namesOf(3), gated({}, { waves }));
    simulation.cluster.setNamespace('n00', { labels: { ring: 'canary' } });
    const { rollout } = simulation.run().change('v2').run(10);
    Object.assign(simulation.loseStatus(true), { rollout, key: 'another' }).run(10);
    expect(simulation.report.blocker.reason).to.equal('RevisionMissing');
    expect(simulation.change('v1').run(300).values()).to.deep.equal(['v1', 'v1', 'v1']);
  });
});

describe('steering', () => {
  for (const [what, rescue] of Object.entries({
    'whose restart is undone': (cluster) => cluster.apps.get('n00').undo(),
    'whose copy is edited': (cluster) => cluster.edit('n00', { data: { v: 'v1' } }),
  })) {
    it(`does not pass a canary ${what} in its bake time`, () => {
      const simulation = new Simulation(namesOf(2), gated({ bakeSeconds: 30 })).run().change('v2').run(10);
      rescue(simulation.cluster);
      expect([simulation.run().rollout.phase, ...simulation.values()]).to.deep.equal(['RolledBack', 'v1', 'v1']);
    });
  }

  it('lets no change past a window because every copy was held', () => {
    const simulation = new Simulation(namesOf(2), { batchSize: 1, windows }).run(60);
    simulation.cluster.now = 5_000_000;
    const annotations = { [HOLD]: new Date(5_060_000).toISOString() };
    for (const name of simulation.names) simulation.cluster.edit(name, { annotations });
    expect(simulation.change('v2').run(120).values()).to.deep.equal(['v1', 'v1']);
    expect(simulation.run().values()).to.deep.equal(['v2', 'v2']);
  });

  it('goes on reporting a tolerated failure after an edit of the targets', () => {
    const simulation = new Simulation(namesOf(4), gated({ timeoutSeconds: 5, maxFailedNamespaces: 1 })).run();
    simulation.onWrite = (name) => {
      simulation.cluster.apps.get(name)!.isBroken = name === 'n02';
    };
    simulation.change('v2').run(60);
    simulation.setSpec({ targets: [{ namespace: 'n*' }, { namespace: 'q*' }] }).run(60);
    expect(simulation.rollout.tolerated.map(({ workload }) => workload)).to.deep.equal(['Deployment/n02/web']);
  });

  it("takes no object for one that had a former source's content, whatever the key filter", () => {
    const simulation = new Simulation(namesOf(2), gated({ timeoutSeconds: 20, bakeSeconds: 100 }));
    const { cluster } = simulation;
    Object.assign(simulation.syncer.view, { sign: (text) => `signed ${text}` });
    simulation.data = { v: 'secret', other: 'x' };
    simulation.setSpec({ source: { kind: 'ConfigMap', name: 'old' }, targets: [{ namespace: 'n00', name: 'app' }] });
    simulation.run();

    cluster.put('n01', { namespace: 'n01', name: 'app', annotations: {} }, {});
    simulation.data = { v: 'bad', other: 'y', z: '1' } as any;
    simulation.setSpec({
      conflictPolicy: 'overwrite',
      source: { kind: 'ConfigMap', name: 'new' },
      targets: [{ namespace: 'n01', name: 'app' }],
      syncPolicy: { keys: { include: ['z'] } },
    });
    simulation.run(5);
    expect(cluster.copies.get('n01').metadata.annotations).to.not.have.property(HAD_STABLE);
    simulation.setSpec({ syncPolicy: { mode: 'copy' } }).run(200);
    expect(cluster.valueIn('n01')).to.not.equal('secret');
  });

  it('finds out in a few rounds of reads that no namespace can go first', () => {
    const simulation = new Simulation(namesOf(60), { type: 'immediate' }).setSpec({ revisionHistoryLimit: 3 }).run();
    simulation.setStrategy({ batchSize: 1, healthGate: {} }).change('v2').step();
    [simulation.syncer.report, simulation.syncer.decisions] = [undefined, 0];
    simulation.step();
    expect(simulation.report.wait.reason).to.equal('NoEvidence');
    expect(simulation.syncer.decisions).to.be.below(10);
  });
});

describe('the copy quota', () => {
  it('asks for no further pass when the namespace of a named target is deleted', () => {
    const simulation = new Simulation(namesOf(4), { batchSize: 5 });
    const { cluster } = simulation;
    const tenant = { namespace: 'home', key: 'app' };
    let touches = 0;
    const quota = new CopyQuota(
      3,
      { ...simulation.syncer.view, stubsIn: () => [], isStub: () => false },
      { keysIn: () => [tenant.key] },
      () => touches++,
    );
    Object.assign(simulation.syncer.view, { roomForCopies: () => quota.roomFor(tenant) });
    simulation.setSpec({ targets: [{ namespace: 'n00' }, { namespace: 'n0?' }] }).run();
    cluster.deleteNamespace('n00');
    cluster.lost.add('n00');
    quota.note(tenant, simulation.run().report.plan);
    expect([touches, ...simulation.values()]).to.deep.equal([0, undefined, 'v1', 'v1', 'v1']);
  });
});
