import { expect } from 'chai';
import { kube } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { caughtUp, recordWrites, setSpec, unguarded, untilData } from '../../support/scenario.ts';
import { fanOut } from './fan-out.ts';
import { proxiedSyncer } from './replicas.ts';

const annotate = (copy, note: string) => kube.patch(copy, { metadata: { annotations: { note } } });

/** Holds up the reply to the syncer's next read of a copy. Resolves, once it is held, to the function that lets it go on. */
async function holdNextRead(proxy, { members }) {
  let release;
  const beforeReply = async () => release ?? new Promise((resolve) => (release = resolve));
  proxy.rule = ({ url }) => members.some((member) => url.pathname.includes(`/${member}/secrets/`)) && { beforeReply };
  await eventually(() => expect(release, 'a read of a copy').to.be.a('function'));
  return release;
}

/** Starts recording the syncer's writes to the CR, and its events. */
async function recordReports({ resource }) {
  await caughtUp();
  const writes = recordWrites();
  return () => writes().filter(({ namespace }) => namespace === resource.metadata.namespace);
}

/** Has the syncer read the first of two copies, and holds that read up until it has heard of `change`. */
async function overtakeRead(change: (copies: any[]) => Promise<unknown>) {
  const { proxy } = await proxiedSyncer();
  const [fan, bystander] = [await fanOut(2), await fanOut(1)];
  const reports = await recordReports(fan);
  const [release] = await Promise.all([holdNextRead(proxy, fan), annotate(fan.copies[0], 'first')]);
  await change(fan.copies);
  // This comes later down the same watch.
  await bystander.rotate('second');
  await bystander.untilDelivered('second');
  release();
  await caughtUp();
  return { fan, reports };
}

describe('a change that overtakes a read', () => {
  for (const [which, index] of [
    ['the copy that is being read', 0],
    ['another copy', 1],
  ] as const) {
    it(`leaves the status alone if it is harmless to ${which}`, async () => {
      const { reports } = await overtakeRead((copies) => annotate(copies[index], 'second'));
      expect(reports()).to.deep.equal([]);
    });

    it(`is repaired if it damages ${which}`, async () => {
      const { fan } = await overtakeRead((copies) => unguarded().patch(copies[index], { data: { extra: 'eA==' } }));
      await untilData(fan.copies[index], { value: 'first' });
    });
  }
});

describe('SIGTERM among the reads of a pass', () => {
  it('leaves the status alone', async () => {
    const { proxy, child, start } = await proxiedSyncer({ WORKERS: '1' });
    const fan = await fanOut(3);
    // A resync reads every copy, one after the other.
    await setSpec(fan.resource, { resyncPeriodSeconds: 10 });
    const reports = await recordReports(fan);
    const release = await holdNextRead(proxy, fan);

    const stopped = child.stop('SIGTERM');
    await eventually(() => expect(proxy.openWatches).to.equal(0));
    release();
    await stopped;
    await start();
    await caughtUp();
    expect(reports()).to.deep.equal([]);
  });
});
