// `status.rollout` as the first release wrote it, in every phase, read by today's code.
import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { parse } from 'yaml';
import { readRollout, writeRollout } from '../../../src/core/rollout/stored.ts';

const CAPTURED = parse(readFileSync('test/fixtures/format-1/rollouts.yaml', 'utf8'));
const asStored = (value) => JSON.parse(JSON.stringify(value));

const EXPECTED = {
  'complete-after-halt': 'Complete',
  'complete-config-propagation': 'Complete',
  'complete-gated': 'Complete',
  'complete-secret-mirror': 'Complete',
  'complete-shared-resource': 'Complete',
  halted: 'Halted',
  'halted-without-stable-revision': 'Halted',
  'paused-between-waves': 'Starting',
  'paused-suspended': 'Starting',
  'paused-suspended-in-trial': 'Starting',
  pinned: 'Complete',
  'pinned-trial': 'Starting',
  'progressing-between-batches': 'Starting',
  'progressing-first-delivery': 'Starting',
  'progressing-restart-announced': 'Starting',
  'progressing-restart-refused': 'Starting',
  'progressing-rolling-back': 'RollingBack',
  'progressing-trial': 'Starting',
  'rolled-back': 'RolledBack',
};

describe('a rollout that the first release stored', () => {
  it('is expected for every fixture', () => expect(CAPTURED).to.have.keys(Object.keys(EXPECTED)));

  for (const [name, stage] of Object.entries(EXPECTED)) {
    it(`${name}: is ${stage}, and is written back with every field that it had`, () => {
      const { rollout: stored, capturedAt } = CAPTURED[name];
      const state = readRollout(stored, Date.parse(capturedAt))!;
      expect(state.stage.name).to.equal(stage);

      const written = asStored(writeRollout(state, stored.phase === 'Paused'));
      const { step: _, attempt, pauseFrom, ...progress } = written.progress;
      const restarts = written.restarts?.map(({ attempt: ofRestart, ...rest }) => {
        expect(ofRestart).to.equal(rest.revision === stored.revision ? attempt : 0);
        return rest;
      });
      // Without a wave there was no pause to measure.
      expect(pauseFrom).to.equal(stored.wave && stored.progress.pauseFrom);
      const expected = { ...stored, progress: { ...stored.progress, pauseFrom: undefined } };
      expect(asStored({ ...written, restarts, progress })).to.deep.equal(asStored(expected));
      expect(readRollout(written, Date.parse(capturedAt))).to.deep.equal(state);
    });
  }

  it('has its times brought back to now if they lie ahead', () => {
    const { rollout, capturedAt } = CAPTURED['progressing-trial'];
    const now = Date.parse(capturedAt) - 86_400_000;
    const times = JSON.stringify({ ...writeRollout(readRollout(rollout, now)!, false), history: [] }).match(
      /\d{4}-[^"]*Z/g,
    );
    expect(new Set(times)).to.have.keys(new Date(now).toISOString());
  });
});
