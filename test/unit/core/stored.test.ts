// `status.rollout` as earlier releases wrote it, in every phase, read by today's code.
import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { parse } from 'yaml';
import { readState, writeState } from '../../../src/core/stored.ts';

const captured = (format) => parse(readFileSync(`test/fixtures/format-${format}/rollouts.yaml`, 'utf8'));
const asStored = (value) => JSON.parse(JSON.stringify(value));

/** Without the fields that describe a wait, which the next decision works out, and those that have a new form. */
function lasting({ restarts, unrecovered, nextBatchTime, awaitedWave, progress, ...rest }) {
  const { step, attempt, pauseFrom, hasPassed, ...kept } = progress;
  return { ...rest, progress: kept };
}

for (const format of [1, 2]) {
  describe(`a rollout of format ${format}`, () => {
    for (const [name, { rollout: stored, capturedAt }] of Object.entries<any>(captured(format))) {
      it(`${name}: keeps its phase, its fields and its workloads, and its stable revision counts as proven`, () => {
        const now = Date.parse(capturedAt);
        const state = readState(stored, now)!;
        const written = asStored(writeState(state, { isSuspended: stored.phase === 'Paused' }));
        expect(lasting(written)).to.deep.equal(lasting(stored));
        expect(written.progress.step).to.equal(stored.progress.step ?? (written.progress.step && 'Starting'));
        // Format 1 left this time standing without a wave, when there was no pause to measure.
        expect(written.progress.pauseFrom).to.equal(
          format === 1 && !stored.wave ? undefined : stored.progress.pauseFrom,
        );
        expect(state.gate.provenStable).to.deep.equal({ allBut: true, listed: new Set() });

        const unfinished = (stored.restarts ?? []).filter((each) => each.availableReplicas === undefined);
        const listed = [...(written.restarts ?? []), ...(written.unrecovered ?? [])].map(({ workload }) => workload);
        expect(listed).to.include.members([...unfinished, ...(stored.tolerated ?? [])].map(({ workload }) => workload));
        expect(
          asStored(writeState(readState(written, now)!, { isSuspended: stored.phase === 'Paused' })),
        ).to.deep.equal(written);
      });
    }
  });
}

describe('a stored rollout whose times lie ahead', () => {
  it('has them brought back to now', () => {
    const { rollout, capturedAt } = captured(1)['progressing-trial'];
    const now = Date.parse(capturedAt) - 86_400_000;
    const times = JSON.stringify({ ...writeState(readState(rollout, now)!), history: [] }).match(/\d{4}-[^"]*Z/g);
    expect(new Set(times)).to.have.keys(new Date(now).toISOString());
  });
});
