// The sizes are smaller than the benchmark's, and still too much for a syncer that keeps or repeats what it need not.
import { expect } from 'chai';
import { cluster, kube } from '../../support/cluster.ts';
import {
  bulkyObject,
  costlyLabelGlobs,
  HEAP_MIB,
  heapCap,
  heavyAnnotations,
  largeResource,
  markersOf,
  namedTargets,
  TINY_KEYS,
  tinyKeys,
} from '../../support/hostile.ts';
import { conditionOf } from '../../support/invariants.ts';
import { copyIn, secret, share, sharedResource } from '../../support/objects.ts';
import { establish, readData, setSpec, untilReady, untilStatus } from '../../support/scenario.ts';
import { createEach, neighbours, ONCE, stopSyncerAfterFailure } from './neighbours.ts';

const BULKY_OBJECTS = 300;
const PATIENT = { patienceMs: 120_000 };
/** Where the API server would take too long to store what fills the whole heap. */
const HALF_THE_HEAP = { ...PATIENT, variables: heapCap(HEAP_MIB / 2) };

describe('a bystander is served, and no process is harmed, beside', function () {
  this.timeout(300_000);
  afterEach(stopSyncerAfterFailure);

  it('many targets with 127 KiB of annotations', async () => {
    const { home, away, expectPeace } = await neighbours(HALF_THE_HEAP);
    const { source, resource } = heavyAnnotations(home, away, 400);
    await kube.createAll(source, resource);
    await expectPeace(async () => {
      const { status } = await untilReady(resource, ONCE);
      expect(status.syncedCount).to.equal(resource.spec.targets.length);
      const { metadata } = await kube.get(secret(away, resource.spec.targets.at(-1).name));
      expect(metadata.annotations).to.include(resource.spec.copyMetadata.annotations);
    });
  });

  it('sources of 60,000 tiny keys', async () => {
    const { home, away, expectPeace } = await neighbours(PATIENT);
    const shared = tinyKeys(home, away, 14);
    await Promise.all(shared.map(({ source, resource }) => establish(source, resource)));
    const versions: string[] = [];
    for (const { grown } of shared) versions.push((await kube.replace(grown)).metadata.resourceVersion);
    await expectPeace(async () => {
      // Not `untilReady`, which would read each of these sources at every look.
      for (const [index, { resource }] of shared.entries()) {
        const live = await untilStatus(resource, (status) => expect(status.syncedCount).to.equal(1), ONCE);
        expect(live.status.observedSourceVersion).to.equal(versions[index]);
      }
      expect(Object.keys(await readData(copyIn(away, shared[0].source)))).to.have.length(TINY_KEYS);
    });
  });

  it('64 costly inheritLabels globs against 2,000 long label names', async () => {
    const { home, away, expectPeace } = await neighbours(PATIENT);
    const { source, resource, inherited } = costlyLabelGlobs(home, away);
    await kube.createAll(source, resource);
    await expectPeace(async () => {
      await untilStatus(resource, ({ syncedCount }) => expect(syncedCount).to.equal(1), ONCE);
      const { labels } = (await kube.get(copyIn(away, source))).metadata;
      expect(Object.keys(labels).filter((key) => key in source.metadata.labels)).to.deep.equal([inherited]);
    });
  });

  it('many CRs of 1 MiB', async () => {
    const { home, expectPeace } = await neighbours(HALF_THE_HEAP);
    const resources = Array.from({ length: 45 }, (_, serial) => largeResource(home, serial));
    await createEach(resources);
    // Each is read only until it has been seen to report, since looking at them all takes long.
    const silent = new Set(resources.map(({ metadata }) => metadata.name!));
    await expectPeace(async () => {
      for (const name of silent) {
        const isReported = (_, live) => expect(conditionOf(live, 'Ready').reason).to.equal('SourceNotFound');
        await untilStatus(sharedResource(home, name), isReported, ONCE);
        silent.delete(name);
      }
    });
  });

  it('many objects with our markers and 250 KiB of annotations', async () => {
    const { home, away, start, expectPeace } = await neighbours(HALF_THE_HEAP);
    const source = secret(home, 'token', { value: 'first' });
    const resource = share(source, [away]);
    await establish(source, resource);
    // A suspended CR releases nothing, so the markers are still there at the next start.
    await setSpec(resource, { suspend: true });
    await cluster.syncer.stop();
    const places = namedTargets(away, BULKY_OBJECTS);
    await createEach(places.map(({ name }) => bulkyObject(away, name, markersOf(resource))));
    await start();
    await expectPeace(() => untilStatus(resource, ({ syncedCount }) => expect(syncedCount).to.equal(1), ONCE));
  });

  it('many objects with 250 KiB of annotations in the way of targets', async () => {
    const { home, away, expectPeace } = await neighbours(HALF_THE_HEAP);
    const targets = namedTargets(away, BULKY_OBJECTS);
    await createEach(targets.map(({ name }) => bulkyObject(away, name)));
    const source = secret(home, 'token', { value: 'first' });
    const resource = share(source, [], { targets: [...targets, { namespace: away }] });
    await kube.createAll(source, resource);
    await expectPeace(() =>
      untilStatus(
        resource,
        ({ syncedCount, outOfSyncCount, outOfSync }) => {
          expect([syncedCount, outOfSyncCount]).to.deep.equal([1, BULKY_OBJECTS]);
          for (const { reason } of outOfSync) expect(reason).to.equal('ConflictPolicySkip');
        },
        ONCE,
      ),
    );
  });
});
