// The hostile tenant's inputs that are costly to compile, to parse or to keep.
import pLimit from 'p-limit';
import * as hostile from '../test/support/hostile.ts';
import { type Ref, refusalOf } from '../test/support/kube.ts';
import { secret, share } from '../test/support/objects.ts';
import { replicator } from '../test/support/replicators.ts';
import type { Bystander } from './bystander.ts';
import { AWAY, EXTRA_NAMESPACES, HOSTILE, type Trial } from './trial.ts';

const COUNTS = {
  stubs: 1100,
  large: 250,
  parsed: 500,
  offering: 10,
  checks: 10,
  sameTargets: 100,
  wideGlobs: 40,
  smallForgeries: 12_000,
  largeForgeries: 100,
};

/** Without a CR, only an event on the source tells what became of its annotations. */
async function annotatedPatterns(
  trial: Trial,
  title: string,
  name: string,
  patterns: string[],
  reason: RegExp,
): Promise<void> {
  const { kube } = trial.rig;
  const events = { apiVersion: 'v1', kind: 'Event', metadata: { namespace: HOSTILE } };
  await trial.beside(`${title} in replicate-to`, trial.bystander.update, async () => {
    const { deaths } = trial;
    await kube.create(secret(HOSTILE, name, {}, replicator({ 'replicate-to': patterns.join() })));
    await trial.until(deaths, async () => {
      const found = await kube.list(events, `?fieldSelector=involvedObject.name=${name}`);
      if (!found.some((event) => reason.test(event.reason))) throw new Error(`${name} has no event ${reason}`);
    });
  });
}

/** `fields` is called for each round, since the webhook remembers what was too costly. */
async function denied(trial: Trial, title: string, message: RegExp, fields: (round: number) => object): Promise<void> {
  let round = 0;
  await trial.admissions(`${title} in a dry run`, async () => {
    const resource = share(secret(HOSTILE, 'dry'), [AWAY], fields(round++));
    const refusal = await refusalOf(trial.rig.kube.create(resource, '?dryRun=All'));
    if (!message.test(refusal)) throw new Error(refusal);
  });
}

const matching = (patterns: string[]) => (round: number) => ({
  matchNamespaces: [{ patterns: [...patterns, `round-${round}`] }],
});

/** The bystander needs the job runner too, and each of these holds that for as long as a job may. */
async function busyRunner(trial: Trial, checked: Bystander): Promise<void> {
  const shared = hostile.times(COUNTS.checks, (index) =>
    hostile.checkedAsYaml(HOSTILE, AWAY, `documents-${index}`, '---\n'.repeat(250_000 + index)),
  );
  const action = async (): Promise<void> => {
    for (const { source, resource } of shared) await trial.rig.kube.createAll(source, resource);
    for (const { resource } of shared) await trial.untilReason(resource, 'TooCostly');
  };
  await trial.beside(`${COUNTS.checks} checks that are too costly`, checked.update, action, 'update with a yaml check');
}

/** Each is built only when its turn comes, since together they are hundreds of MiB. */
async function createMany(trial: Trial, count: number, make: (serial: number) => Ref): Promise<void> {
  const { deaths, rig } = trial;
  const limit = pLimit(2);
  await limit
    .map(hostile.times(count, Number), async (serial) => {
      await rig.kube.create(make(serial));
    })
    .finally(() => limit.clearQueue());
  await trial.untilIdle(deaths);
}

function manyObjects(
  trial: Trial,
  count: number,
  title: string,
  make: (home: string, serial: number) => Ref,
): Promise<void> {
  return trial.beside(`${count.toLocaleString('en')} ${title}`, trial.bystander.update, () =>
    createMany(trial, count, (serial) => make(HOSTILE, serial)),
  );
}

export async function costlyJobs(trial: Trial, checked: Bystander): Promise<void> {
  const [title, patterns] = ['20 patterns that fold letter case', hostile.foldingPatterns()];
  await denied(trial, title, /TooCostly/, matching(patterns));
  await annotatedPatterns(trial, title, 'folding', patterns, /TooCostly/);
  await trial.delivery('a DSA key of 36,000 bits', hostile.hugeKeyPair(HOSTILE, AWAY), 'TooCostly');
  const ordered = hostile.checkedAsYaml(HOSTILE, AWAY, 'ordered', hostile.orderedMap());
  await trial.delivery('an ordered map of 16,000 entries', ordered, 'TooCostly');
  await trial.delivery('1,000 trims of a million spaces', hostile.trimmedOften(HOSTILE, AWAY), 'TooCostly');
  await busyRunner(trial, checked);
}

export async function bulkyObjects(trial: Trial): Promise<void> {
  await manyObjects(trial, COUNTS.stubs, 'stubs with a pull-from of 260 KB', hostile.paddedStub);
  await manyObjects(trial, COUNTS.large, 'CRs of 1 MB with imagePullSecret', hostile.largePullSecret);
}

/** In namespaces of their own, so that the later cases are not refused for lack of room. */
export async function countlessObjects(trial: Trial): Promise<void> {
  const { rig, bystander } = trial;
  const [ofResources, ofTargets, ofForgeries, ofGlobs] = EXTRA_NAMESPACES;
  // First, since these add about 3 GiB to the API server, and the machine may lack that after the other floods.
  await manyObjects(trial, COUNTS.largeForgeries, "objects of 1 MB with the bystander's markers", (home, serial) =>
    hostile.largeForgery(home, serial, bystander.resource),
  );
  await trial.beside('as many CRs of 32 sources as a namespace may have', bystander.update, async () => {
    const refusal = await refusalOf(createMany(trial, 10_000, (serial) => hostile.manySources(ofResources, serial)));
    if (!refusal.includes('MAX_RESOURCES')) throw new Error(refusal);
    await trial.untilIdle();
  });
  await manyObjects(trial, COUNTS.sameTargets, 'CRs with the same 1,000 targets', (_, serial) =>
    hostile.sameTargets(ofTargets, AWAY, serial),
  );
  await manyObjects(trial, COUNTS.wideGlobs, 'CRs whose globs match a million targets each', (_, serial) =>
    hostile.sameTargets(ofGlobs, 'fleet-*', serial),
  );
  // A suspended CR releases nothing, so the markers stay.
  const source = secret(ofForgeries, 'paused', { value: 'first' });
  const paused = share(source, [AWAY], { suspend: true });
  await rig.kube.createAll(source, paused);
  await manyObjects(trial, COUNTS.smallForgeries, 'objects with markers', (_, serial) =>
    hostile.smallForgery(ofForgeries, serial, paused),
  );
}

/** The worst that `npm run fuzz` has found. Some may be served or be TooCostly, as the machine's speed has it. */
export async function fuzzersFinds(trial: Trial): Promise<void> {
  const { rig, bystander } = trial;
  const { kube } = rig;
  const settled = (title: string, sources: Ref[], resource: Ref, ...reasons: string[]): Promise<void> =>
    trial.beside(title, bystander.update, async () => {
      await kube.createAll(...sources, resource);
      await trial.untilReason(resource, ...reasons);
    });

  await denied(trial, '400,000 placeholders', /template|placeholders/, hostile.tooManyPlaceholders);
  await denied(trial, '20,000 windows', /at most 32/, hostile.tooManyWindows);
  const login = hostile.loginInTemplate(HOSTILE, AWAY);
  await settled('a login of 90,000 fields in a template', [login.source], login.resource, 'Synced', 'TooCostly');
  const sharing = hostile.longSharing(HOSTILE, AWAY);
  await settled('100 sources with a share-with of 250 KB', sharing.sources, sharing.resource, 'Synced');
  await manyObjects(trial, COUNTS.parsed, 'pull secrets of 1,000 placeholders', hostile.parsedPullSecret);

  await createMany(trial, COUNTS.offering, (serial) => hostile.manyPullSecrets(HOSTILE, AWAY, serial));
  await kube.create({
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { namespace: AWAY, name: hostile.LONG_ACCOUNT },
  });
  await trial.admissions('pods that are matched against 640,000 globs', () =>
    kube.create(hostile.podOf(AWAY, hostile.LONG_ACCOUNT), '?dryRun=All'),
  );

  const [title, patterns] = ['repeats behind empty quotations', hostile.hiddenRepeats()];
  await denied(trial, title, /TooCostly|too large to run/, matching(patterns));
  await annotatedPatterns(trial, title, 'hidden', patterns, /TooCostly|InvalidAnnotation/);
  const slotted = hostile.keysBesideAName(HOSTILE, 'fleet-*');
  await settled("6,000 keys beside a namespace's name", [slotted.source], slotted.resource, 'Suspended');
}
