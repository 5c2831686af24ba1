// Starts the syncer on what release 0.1.0 left in a cluster. See test/fixtures/format-1/README.md.
import { createHmac } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { parse } from 'yaml';
import { kube, whileDown } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { conditionOf } from '../support/invariants.ts';
import { copyIn, dataOf, P, PRODUCT_NAMESPACE, secret, share } from '../support/objects.ts';
import {
  caughtUp,
  namespaces,
  readData,
  recordWrites,
  setData,
  setSpec,
  unguarded,
  untilGone,
  untilReady,
  untilStatus,
} from '../support/scenario.ts';
import { restartsOf, runPods } from '../support/workloads.ts';
import { annotate, CANARY, SHORT, untilRolledOut } from './sync/guarded-rollout.ts';

const fixture = (name) => parse(readFileSync(new URL(`../fixtures/format-1/${name}.yaml`, import.meta.url), 'utf8'));
const KEY = fixture('revision-key');

/** It shares no code with the product, so a change there cannot hide itself. */
function fingerprintOf(uid, checksum) {
  const hmac = createHmac('sha256', Buffer.from(KEY.data.key, 'base64'));
  return hmac.update(`${uid}/${checksum}`).digest('base64url').slice(0, 22);
}

/** The scene as if it had been captured just now, from a CR with this uid. */
function transplant(scene, uid) {
  const { metadata, status } = scene.resource;
  const { fingerprint } = status.rollout.progress;
  expect(fingerprintOf(metadata.uid, scene.checksum), 'the captured fingerprint').to.equal(fingerprint);
  // By whole seconds, since some times have no fraction and all must keep their order.
  const shiftMs = Math.floor((Date.now() - Date.parse(scene.capturedAt)) / 1000) * 1000;
  const shifted = (time) => new Date(Date.parse(`${time}Z`) + shiftMs).toISOString().slice(0, time.length);
  return JSON.parse(
    JSON.stringify(scene)
      .replaceAll(metadata.uid, uid)
      .replaceAll(`(${metadata.uid.slice(0, 8)}`, `(${uid.slice(0, 8)}`)
      .replaceAll(fingerprint, fingerprintOf(uid, scene.checksum))
      .replaceAll(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d/g, shifted),
  );
}

/** Creates the scene's objects, and waits until each Deployment is as well or unwell as its copy makes it. */
async function load(captured) {
  const { status: _, ...declared } = captured.resource;
  await kube.createAll(...captured.namespaces);
  const source = await kube.create(captured.source);
  const created = await kube.create({ ...declared, metadata: { ...declared.metadata, uid: undefined } });

  const scene = transplant(captured, created.metadata.uid);
  const { status } = scene.resource;
  status.observedSourceVersion = source.metadata.resourceVersion;
  for (const each of [status, ...status.conditions]) each.observedGeneration = created.metadata.generation;
  await kube.patch(created, { status }, '/status');
  scene.copies = await kube.createAll(...scene.copies);
  await kube.createAll(...scene.revisions, ...scene.deployments);

  for (const app of scene.deployments) {
    const copy = scene.copies.find(({ metadata }) => metadata.namespace === app.metadata.namespace);
    if (dataOf(copy).v !== 'bad') await untilRolledOut(app);
    else
      await eventually(async () =>
        expect((await kube.get(app)).status).to.include({ updatedReplicas: 1, unavailableReplicas: 1 }),
      );
  }
  return scene;
}

const pick = (object, fields) => Object.fromEntries(fields.map((field) => [field, object[field]]));

/** What docs/rollouts.md promises. A later release may add fields to a restart, and `progress` is its own. */
const documented = (rollout) => ({
  ...pick(rollout, ['phase', 'revision', 'stableRevision', 'wave', 'lastBatchTime']),
  ...pick(rollout, ['failedWorkload', 'failure', 'history']),
  restarts: rollout.restarts?.map((each) =>
    pick(each, ['workload', 'copy', 'revision', 'gated', 'awaitsCopy', 'restartTime']),
  ),
});

async function expectOnlyNewMarker(before) {
  const { namespace, name, annotations } = before.metadata;
  const view = (copy) => ({
    ...pick(copy, ['type', 'data']),
    ...pick(copy.metadata, ['uid', 'labels', 'annotations']),
  });
  const marked = { ...annotations, [`${P}written-to`]: `${namespace}/${name}` };
  expect(view(await kube.get(before))).to.deep.equal({ ...view(before), annotations: marked });
}

/** The key is immutable, and the syncer reads it only when it begins to lead. */
async function replaceKey({ metadata: { namespace, name, labels }, ...rest }: any) {
  await kube.delete(KEY);
  await kube.create({ ...rest, metadata: { namespace, name, labels } });
}

/**
 * For each scene: what makes it go on, and how it must end. `values` and `restarts` are by namespace, the canary last.
 * `restarts` counts from the upgrade.
 */
const SEQUELS = {
  pause: {
    act: ({ resource }) => setSpec(resource, { strategy: { waves: [{ ...CANARY, pauseSeconds: 1 }] } }),
    rollout: { phase: 'Complete', revision: 3, stableRevision: 3 },
    values: ['next', 'next', 'next'],
    restarts: [1, 1, 0],
  },
  trial: {
    act: ({ resource }) => setSpec(resource, { strategy: { healthGate: { timeoutSeconds: SHORT } } }),
    rollout: {
      phase: 'RolledBack',
      revision: 3,
      stableRevision: 2,
      failedWorkload: 'Deployment/stored-trial-canary/web',
    },
    values: ['good', 'good', 'good'],
    restarts: [0, 0, 1],
  },
  'rolled-back': {
    act: ({ source }) => setData(source, { v: 'fixed' }),
    rollout: { phase: 'Complete', revision: 4, stableRevision: 4 },
    values: ['fixed', 'fixed', 'fixed'],
    restarts: [1, 1, 1],
  },
  halted: {
    act: ({ source }) => setData(source, { v: 'fixed' }),
    rollout: { phase: 'Complete', revision: 4, stableRevision: 4 },
    values: ['fixed', 'fixed', 'fixed'],
    restarts: [1, 1, 1],
  },
  'shared-resource': {
    act: ({ source }) => setData(source, { v: 'next' }),
    rollout: { phase: 'Complete', revision: 3, stableRevision: 3 },
    values: ['next', 'next'],
    restarts: [],
  },
  'config-propagation': {
    act: ({ source }) => setData(source, { v: 'next' }),
    rollout: { phase: 'Complete', revision: 3, stableRevision: 3 },
    values: ['next', 'next'],
    restarts: [1, 1],
  },
  'secret-mirror': {
    act: ({ source }) => setData(source, { v: 'next' }),
    rollout: { phase: 'Complete', revision: 3, stableRevision: 3 },
    values: ['next'],
    restarts: [],
  },
};

describe('an upgrade from format 1', () => {
  let ownKey;

  before(async () => {
    // The syncer has then made its key.
    await caughtUp();
    ownKey = await kube.get(KEY);
  });

  // This runs when the CRs are gone, so none of them takes the change of key for a new revision.
  after(() => ownKey && whileDown('syncer', () => replaceKey(ownKey)));

  // One test for all scenes, since every CR is deleted after each test and a restart of the syncer takes seconds.
  it('only adds a marker to each copy, and each rollout goes on from where it was', async () => {
    const captured = Object.keys(SEQUELS).map((name) => ({ name, ...fixture(`scenes/${name}`) }));
    for (const kind of ['ConfigMap', 'Secret']) {
      const copies = captured.flatMap((scene) => scene.copies).filter((copy) => copy.kind === kind);
      runPods(
        copies.map(({ metadata }) => metadata.namespace),
        kind,
      );
    }
    const { scenes, writes } = await whileDown('syncer', async () => {
      await replaceKey(KEY);
      return {
        scenes: await Promise.all(captured.map(load)),
        writes: recordWrites('secrets', 'configmaps', 'deployments'),
      };
    });
    // As it starts, the syncer also cleans up the copies and revisions that earlier tests have left.
    const isOfScenes = ({ verb, namespace, name }) =>
      namespace === PRODUCT_NAMESPACE
        ? verb !== 'delete' || scenes.some(({ resource }) => name.includes(resource.metadata.uid))
        : namespace.startsWith('stored-');

    const expectUndisturbed = async () => {
      await caughtUp();
      const copies = scenes.flatMap((scene) => scene.copies);
      const oneWriteEach = copies.map(({ metadata: { namespace, name } }) => `update ${namespace}/${name} 200`);
      const made = writes().filter(isOfScenes);
      expect(made.map(({ verb, namespace, name, code }) => `${verb} ${namespace}/${name} ${code}`)).to.have.members(
        oneWriteEach,
      );
      for (const before of copies) await expectOnlyNewMarker(before);
      for (const { name, resource } of scenes) {
        const live = await kube.get(resource);
        const [now, before] = [documented(live.status.rollout), documented(resource.status.rollout)];
        // The first release stopped watching a canary when its pause began.
        if (name === 'pause') {
          expect(now.restarts.map(({ workload }) => workload)).to.deep.equal(['Deployment/stored-pause-canary/web']);
          now.restarts = undefined;
        }
        // It also went on listing a canary that had recovered from its rollback.
        if (now.phase === 'RolledBack') before.restarts = undefined;
        expect(now, name).to.deep.equal(before);
        expect(conditionOf(live, 'Ready').status, name).to.equal(conditionOf(resource, 'Ready').status);
      }
    };
    await expectUndisturbed();

    // Silence could also mean that a CR was overlooked, so each must report a new version of the same data.
    for (const { source, resource } of scenes) {
      const { metadata } = await kube.patch(source, { metadata: { annotations: { touched: 'yes' } } });
      await untilStatus(resource, (status) => expect(status.observedSourceVersion).to.equal(metadata.resourceVersion));
    }
    await expectUndisturbed();

    await Promise.all(
      scenes.map(async (scene) => {
        const { name, resource } = scene;
        const { act, rollout } = SEQUELS[name];
        await act(scene);
        await untilStatus(resource, (status) => expect(status.rollout, name).to.include(rollout));
        if (rollout.phase === 'Complete') await untilReady(resource);
      }),
    );
    await caughtUp();
    for (const { name, copies, deployments } of scenes) {
      const { values, restarts } = SEQUELS[name];
      const wanted = copies.map((copy, index) => ({ ...dataOf(copy), v: values[index] }));
      expect(await Promise.all(copies.map(readData)), name).to.deep.equal(wanted);
      expect(await Promise.all(deployments.map(restartsOf)), name).to.deep.equal(restarts);
      for (const app of deployments) await untilRolledOut(app);
    }
  });

  it('deletes its copies by policy as before: held, suspended, or before they have the new marker', async () => {
    const [home, ...others] = await namespaces(5);
    const [held, suspended, early, kept] = others;
    const source = secret(home, 'token', { a: '1' });
    const resources = [held, suspended, early].map((name) =>
      share(source, [name], { deletionPolicy: 'delete' }, `for-${name}`),
    );
    await kube.createAll(source, ...resources);
    for (const resource of resources) await untilReady(resource);
    await annotate(copyIn(held, source), 'hold', 'indefinitely');
    await setSpec(resources[1], { suspend: true });
    await whileDown('syncer', async () => {
      for (const name of [held, suspended, early])
        await unguarded().patch(copyIn(name, source), { metadata: { annotations: { [`${P}written-to`]: null } } });
      await kube.delete(resources[2]);
    });
    await caughtUp();
    for (const resource of resources.slice(0, 2))
      await setSpec(resource, { suspend: false, targets: [{ namespace: kept }] });
    for (const name of [held, suspended, early]) await untilGone(copyIn(name, source));
  });
});
