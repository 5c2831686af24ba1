import { expect } from 'chai';
import { interpreted, MINIMAL, POLICY } from './specs.ts';

const shared = (change) =>
  interpreted('SharedResource', { ...MINIMAL.SharedResource, ...change }, { ...POLICY, batchSize: 7 });

describe('defaults', () => {
  for (const [condition, change, stored] of [
    [
      'rolling, BATCH_SIZE and an interval',
      { strategy: { type: 'rolling' } },
      { strategy: { type: 'rolling', batchSize: 7, intervalSeconds: 1 } },
    ],
    [
      'an interval of 0, kept',
      { strategy: { type: 'rolling', intervalSeconds: 0 } },
      { strategy: { type: 'rolling', batchSize: 7, intervalSeconds: 0 } },
    ],
    [
      'a batch size without a type, rolling',
      { strategy: { batchSize: 2 } },
      { strategy: { type: 'rolling', batchSize: 2, intervalSeconds: 1 } },
    ],
    [
      'an interval of 0 without a type, rolling',
      { strategy: { intervalSeconds: 0 } },
      { strategy: { type: 'rolling', batchSize: 7, intervalSeconds: 0 } },
    ],
    [
      'a batch size under immediate, still immediate',
      { strategy: { type: 'immediate', batchSize: 2 } },
      { strategy: { type: 'immediate', batchSize: 2 } },
    ],
    ['immediate, no batch size', {}, { strategy: { type: 'immediate' } }],
    [
      'keys without a mode, selective',
      { syncPolicy: { keys: { include: ['a'] } } },
      { syncPolicy: { mode: 'selective', keys: { include: ['a'] } } },
    ],
    ['a null field, its default', { deletionPolicy: null }, { deletionPolicy: 'orphan' }],
  ] as any[]) {
    it(condition, () => expect(shared(change).spec).to.deep.include(stored));
  }

  it("a health gate, onFailure follows the source's kind through a later edit", () => {
    const { spec, intent } = shared({ strategy: { restartWorkloads: true, healthGate: {} } });
    expect([intent.strategy.gate.onFailure, intent.historyLimit]).to.deep.equal(['halt', 3]);
    expect(shared({ ...spec, source: { kind: 'ConfigMap', name: 'db' } }).intent.strategy.gate.onFailure).to.equal(
      'rollback',
    );
    expect(shared({ ...spec, strategy: {} }).intent.historyLimit).to.equal(0);
  });

  it('an enum in another case, corrected and noted; other text, left alone', () => {
    const { spec, corrections } = shared({ deletionPolicy: 'DELETE', renameKeys: { mode: 'Copy' } });
    expect(spec).to.deep.include({ deletionPolicy: 'delete', renameKeys: { mode: 'Copy' } });
    expect(corrections).to.deep.equal([{ path: 'spec.deletionPolicy', message: '"DELETE" was corrected to "delete"' }]);
  });
});
