import { isDeepStrictEqual } from 'node:util';
import { expect } from 'chai';
import pLimit from 'p-limit';
import { afterTest, cluster, kube, logOf, metric, reconfigure } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { evict } from '../../support/eviction.ts';
import { heapCap } from '../../support/hostile.ts';
import type { Ref } from '../../support/kube.ts';
import { copyIn, secret, share } from '../../support/objects.ts';
import { caughtUp, establish, namespaces, readData, recordWrites, setData, unique } from '../../support/scenario.ts';
import { proxiedSyncer } from '../faults/replicas.ts';

/** For the `until` steps, which then look once and leave the waiting to `unharmedUntil`. */
export const ONCE = 0;

export const createEach = (objects: Ref[]) => pLimit(4).map(objects, (object) => kube.create(object).then(() => {}));

/** For `afterEach`. The hooks that follow ask the syncer for its metrics, and one that keeps dying has none. */
export async function stopSyncerAfterFailure(this: Mocha.Context) {
  if (this.currentTest?.state === 'failed') await cluster.syncer.stop('SIGKILL');
}

/** A tenant with the namespaces `home` and `away`, and a bystander, while both processes have a capped heap. */
export async function neighbours({ variables = {}, proxied = false, patienceMs = 30_000 } = {}) {
  const { syncer, webhook } = cluster;
  const overrides = { ...heapCap(), ...variables };
  const [home, away, quietHome, quietAway] = await namespaces(4);
  await reconfigure('webhook', overrides);
  const replica = proxied ? await proxiedSyncer(overrides) : undefined;
  if (!replica) await reconfigure('syncer', overrides);
  const start = () => replica?.start() ?? syncer.start(overrides);
  afterTest(async () => {
    await syncer.stop();
    await evict(kube, [home, away]);
  });

  const quiet = secret(quietHome, 'quiet', { value: 'first' });
  await establish(quiet, share(quiet, [quietAway]));

  const harm = () => ({
    syncerDeaths: syncer.deaths,
    webhookDeaths: webhook.deaths,
    lostLeases: logOf(syncer).filter(({ msg }) => msg?.includes('could not renew the Lease')).length,
  });
  const before = harm();

  /** Gives up as soon as there is harm, since what is awaited may then never come. */
  async function unharmedUntil(check: () => Promise<unknown>, timeoutMs = patienceMs) {
    await eventually(() => !isDeepStrictEqual(harm(), before) || check(), timeoutMs);
    expect(harm(), 'deaths and lost Leases').to.deep.equal(before);
  }

  async function expectBystanderServed(timeoutMs?: number) {
    const data = { value: unique('value') };
    await setData(quiet, data);
    await unharmedUntil(
      async () => expect(await readData(copyIn(quietAway, quiet)), "the bystander's copy").to.deep.equal(data),
      timeoutMs,
    );
  }

  async function restart() {
    await syncer.stop();
    await start();
  }

  /** The bystander is served and the tenant gets what it asked for; the same after a restart, which writes no copy. */
  async function expectPeace(hasConverged: () => Promise<unknown>) {
    await expectBystanderServed();
    await unharmedUntil(hasConverged);

    await syncer.stop();
    const writes = recordWrites('secrets', 'configmaps');
    await start();
    await expectBystanderServed();
    await unharmedUntil(async () => expect(await metric(syncer, 'propagator_queue_depth'), 'queue').to.equal(0));
    await caughtUp();
    await unharmedUntil(hasConverged);
    const written = writes().filter(({ namespace }) => namespace !== quietAway);
    expect(written, 'writes after a restart').to.deep.equal([]);
  }

  return { home, away, proxy: replica?.proxy, start, restart, unharmedUntil, expectBystanderServed, expectPeace };
}
