import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { kube } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { untilGone, untilStatus } from '../../support/scenario.ts';
import { fanOut, ROLLING } from './fan-out.ts';
import type { ApiProxy, Call, Fault } from './proxy.ts';
import { proxiedSyncer } from './replicas.ts';

/** Spoils the next so many calls of a sort. Resolves to them once they have all been made. */
function burst(proxy: ApiProxy, count: number, fault: Fault, isOfSort: (call: Call) => boolean) {
  const spoiled: Call[] = [];
  proxy.rule = (call) => spoiled.length < count && isOfSort(call) && spoiled.push(call) > 0 && fault;
  return eventually(() => expect(spoiled.length, 'spoiled calls').to.equal(count)).then(() => spoiled);
}

describe('a syncer whose requests fail', () => {
  it('with 429: it does not send that request again until Retry-After has passed', async () => {
    const { proxy } = await proxiedSyncer({ WORKERS: '1' });
    const fan = await fanOut(4);
    const refusal = { refuse: { code: 429, retryAfter: 2 } };
    const [refused] = await Promise.all([burst(proxy, 2, refusal, fan.isCopyWrite), fan.rotate('second')]);
    await fan.untilDelivered('second');

    const calls = proxy.calls.filter(({ url }) => url.pathname === refused[0].url.pathname);
    // Both clocks are read in whole milliseconds.
    expect(calls[calls.indexOf(refused[0]) + 1].startedAt - refused[0].answeredAt!).to.be.at.least(1999);
  });

  it('with 500 on reads: it deletes nothing, and delivers once they work', async () => {
    const { proxy } = await proxiedSyncer({ RETRY_BASE_MS: '20', RETRY_MAX_MS: '200' });
    const fan = await fanOut(4);
    const isRead = (call) => call.method === 'GET' && !call.isLease && !call.isWatch;
    await Promise.all([burst(proxy, 10, { refuse: { code: 500 } }, isRead), fan.rotate('second')]);
    await fan.untilDelivered('second');
  });

  it('with 500 on writes: it reports them, and delivers once they work', async () => {
    const { proxy } = await proxiedSyncer();
    const fan = await fanOut(4);
    proxy.rule = (call) => fan.isCopyWrite(call) && { refuse: { code: 500 } };
    await fan.rotate('second');
    await untilStatus(fan.resource, ({ outOfSync = [] }) =>
      expect(outOfSync.filter(({ message }) => message.includes('refused with 500'))).to.have.length(4),
    );
    proxy.rule = undefined;
    await fan.untilDelivered('second');
  });

  it('by losing the reply to every write: no batch is doubled, and clean-up still ends', async () => {
    const { proxy } = await proxiedSyncer({ RETRY_BASE_MS: '20', RETRY_MAX_MS: '200' });
    const fan = await fanOut(6, { ...ROLLING, intervalSeconds: 2 });
    proxy.rule = (call) => fan.isCopyWrite(call) && { dropReply: true };
    await fan.rotate('second');
    await fan.untilDelivered('second');
    await fan.expectOnePacedRollout();

    proxy.rule = ({ method, isLease }) => method !== 'GET' && !isLease && { dropReply: true };
    await kube.delete(fan.resource);
    await untilGone(fan.resource);
    expect(await fan.remaining()).to.equal(0);
  });

  it('by losing replies about its status: no batch is doubled', async () => {
    const { proxy } = await proxiedSyncer({ RETRY_BASE_MS: '20', RETRY_MAX_MS: '200' });
    const fan = await fanOut(6, { ...ROLLING, intervalSeconds: 2 });
    let count = 0;
    proxy.rule = ({ url }) => url.pathname.endsWith('/status') && count++ % 3 === 0 && { dropReply: true };
    await fan.rotate('second');
    await fan.untilDelivered('second');
    await fan.expectOnePacedRollout();
    expect(count).to.be.above(3);
  });
});

describe("the syncer's limits", () => {
  it('WORKERS is the most requests at once, over all CRs', async () => {
    const { proxy } = await proxiedSyncer({ WORKERS: '3' });
    const fans = [await fanOut(8), await fanOut(8)];
    // Slow replies, so that requests overlap as far as they may.
    proxy.rule = ({ method, isLease }) => method !== 'GET' && !isLease && { delay: sleep(150) };
    await Promise.all(fans.map((fan) => fan.rotate('second')));
    for (const fan of fans) await fan.untilDelivered('second');

    const calls = proxy.calls.filter(({ isWatch, isLease, answeredAt }) => !isWatch && !isLease && answeredAt);
    const openAt = (time) =>
      calls.filter(({ startedAt, answeredAt }) => startedAt <= time && time < answeredAt!).length;
    expect(Math.max(...calls.map(({ startedAt }) => openAt(startedAt)))).to.equal(3);
  });

  it('WORKERS is not all taken by one fan-out, so another CR is served while that one hangs', async () => {
    const { proxy } = await proxiedSyncer({ WORKERS: '8' });
    const [large, small] = [await fanOut(12), await fanOut(1)];
    let release;
    const released = new Promise((resolve) => {
      release = resolve;
    });
    await Promise.all([large.stallAfter(proxy, 0, released), large.rotate('second')]);
    await small.rotate('second');
    await small.untilDelivered('second', 15_000);
    expect(large.writes()).to.deep.equal([]);
    release();
    await large.untilDelivered('second');
  });

  it('RATE_LIMIT_QPS and BURST bound the requests since any idle moment', async () => {
    const [perSecond, allowance] = [10, 4];
    const fan = await fanOut(16);
    const { proxy } = await proxiedSyncer({ RATE_LIMIT_QPS: String(perSecond), BURST: String(allowance) });
    await fan.rotate('second');
    await fan.untilDelivered('second');
    const idleAt = Date.now();
    await fan.rotate('third');
    await fan.untilDelivered('third');

    // A request can reach the proxy late but never early, so the bound is counted from before the first was due.
    const writes = proxy.writes.filter((call) => fan.isCopyWrite(call) && call.startedAt >= idleAt);
    expect(writes).to.have.length(16);
    for (const [index, { startedAt }] of writes.entries()) {
      expect(index + 1).to.be.at.most(allowance + ((startedAt - idleAt + 5) / 1000) * perSecond);
    }
  });
});
