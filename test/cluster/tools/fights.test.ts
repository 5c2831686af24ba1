import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { afterTest, kube } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { configMap, copyIn, share } from '../../support/objects.ts';
import { forceLabel } from '../../support/other-webhook.ts';
import {
  establish,
  eventsOf,
  namespaces,
  recordWrites,
  setData,
  unguarded,
  untilData,
  untilReady,
  untilStatus,
} from '../../support/scenario.ts';

const LONGEST_WAIT_MS = 30_000;

/** Another controller: `delayMs` after it finds a copy that it dislikes, it patches that. Returns a way to stop it. */
function rival(namespace, dislikes, patch, delayMs = 0) {
  const stopped = new AbortController();
  const running = (async () => {
    while (!stopped.signal.aborted) {
      const copies = await kube.list(configMap(namespace, ''), '?labelSelector=propagator.platform.dev/managed');
      const wrong = copies.filter(dislikes);
      await sleep(wrong.length > 0 ? delayMs : 20);
      await Promise.all(wrong.map((copy) => unguarded().patch(copy, patch)));
    }
  })();
  const stop = () => {
    stopped.abort();
    return running;
  };
  afterTest(stop);
  return stop;
}

const untilContested = (resource, count) =>
  untilStatus(
    resource,
    ({ outOfSync = [], outOfSyncCount }) => {
      expect(outOfSyncCount).to.equal(count);
      expect(new Set(outOfSync.map(({ reason }) => reason))).to.have.keys('Contested');
    },
    LONGEST_WAIT_MS * 2,
  );

describe('a fight with another controller', () => {
  let there;
  let source;
  beforeEach(async () => {
    const [home, other] = await namespaces(2);
    there = other;
    source = configMap(home, 'app', { a: '1' });
  });

  for (const count of [1, 100]) {
    it(`over ${count} of the copies backs off for each, is Contested, and ends when the other side stops`, async () => {
      const targets = Array.from({ length: count }, (_, index) => ({ namespace: there, name: `copy-${index}` }));
      const resource = share(source, [], { targets });
      await establish(source, resource);
      const writes = recordWrites('configmaps');
      const stop = rival(there, ({ data }) => data.a !== 'mine', { data: { a: 'mine' } });
      await untilContested(resource, count);
      expect(writes().length).to.be.within(4 * count, 11 * count);

      await stop();
      await untilReady(resource, LONGEST_WAIT_MS * 2);
      await untilData(copyIn(there, source, 'copy-0'), { a: '1' });
    });
  }

  it('over a label, at a slow pace, takes under 10 writes in 15 s and stays Contested', async () => {
    const resource = share(source, [there], { copyMetadata: { labels: { team: 'ours' } } });
    await establish(source, resource);
    const writes = recordWrites('configmaps');
    rival(there, ({ metadata }) => metadata.labels.team !== 'mine', { metadata: { labels: { team: 'mine' } } }, 300);
    await untilContested(resource, 1);

    const isLate = ({ time }) => time >= writes()[0].time + 15_000;
    await eventually(() => expect(writes().some(isLate)).to.equal(true), 40_000);
    expect(writes().filter((write) => !isLate(write)).length).to.be.below(10);
    const since = ({ status }) => status.conditions.find(({ type }) => type === 'Ready').lastTransitionTime;
    const live = await untilContested(resource, 1);
    expect(Date.parse(since(live)), 'not Ready since').to.be.below(writes().at(-3).time);
  });

  it('that no write can win lets the rollout complete all the same', async () => {
    const resource = share(source, [there], { copyMetadata: { labels: { tier: 'ours' } } });
    await establish(source, resource);
    await forceLabel(there, 'tier', 'theirs');
    await setData(source, { a: '2' });
    await untilStatus(resource, ({ rollout }) => expect(rollout).to.include({ phase: 'Complete', stableRevision: 2 }));
    await untilContested(resource, 1);
  });

  it("is not what frequent changes of the source's inherited metadata are", async () => {
    const resource = share(source, [there], { copyMetadata: { inheritAnnotations: ['seen'] } });
    await establish(source, resource);
    for (let seen = 0; seen < 8; seen++) {
      await kube.patch(source, { metadata: { annotations: { seen: `${seen}` } } });
      await untilReady(resource);
    }
    expect((await eventsOf(resource)).map(({ reason }) => reason)).to.not.include('Contested');
  });

  it('does not keep new content, or the repair of another copy, waiting', async () => {
    const [peaceful] = await namespaces(1);
    const resource = share(source, [there, peaceful]);
    await establish(source, resource);
    rival(there, ({ data }) => data.a === '1', { data: { a: 'mine' } });
    await untilContested(resource, 1);
    await setData(copyIn(peaceful, source), { a: 'edited' }, unguarded());
    await untilData(copyIn(peaceful, source), { a: '1' });
    await setData(source, { a: '2' });
    await untilReady(resource);
  });
});
