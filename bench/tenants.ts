// What one tenant's most costly inputs do to a quiet tenant, with the heap that the chart's limit allows.
import { request } from 'node:https';
import { sharedResource } from '../src/shared/api/kinds/shared-resource.ts';
import { REVISION_OF } from '../src/shared/api/markers.ts';
import { RESOURCES } from '../src/shared/kube/resources.ts';
import {
  allowanceFor,
  costlyLabelGlobs,
  heavyAnnotations,
  manyStarGlobs,
  namedTargets,
  QUICK_CHANGES,
  reviewOfEmptyObjects,
  tinyKeys,
  withHistory,
} from '../test/support/hostile.ts';
import { type Ref } from '../test/support/kube.ts';
import { namespace, PRODUCT_NAMESPACE, secretData } from '../test/support/objects.ts';
import { Bystander, QUIET } from './bystander.ts';
import { memoryLimitOf } from './chart.ts';
import { bulkyObjects, costlyJobs, countlessObjects, fuzzersFinds } from './costly.ts';
import { Observer } from './observer.ts';
import { amount, type Result, timed } from './results.ts';
import type { Rig } from './rig.ts';
import { AWAY, EXTRA_NAMESPACES, HOSTILE, HOSTILE_NAMESPACES, Trial, VARIABLES } from './trial.ts';

/** Posts to the cluster's own webhook, since the API server would not pass such a review on. Any answer will do. */
async function postReview({ cluster, kube }: Rig, body: Buffer): Promise<void> {
  const { webhooks } = await kube.get({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'propagator-copies' },
  });
  const { caBundle, service } = webhooks[0].clientConfig;
  const options = {
    method: 'POST',
    servername: `${service.name}.${service.namespace}.svc`,
    ca: atob(caBundle),
    agent: false,
  };
  await new Promise((resolve) => {
    request(`https://127.0.0.1:${cluster.webhookPort}${service.path}`, options, (reply) => reply.resume())
      // It may hang up on a body that it refuses. If it died instead, that is counted.
      .on('error', () => {})
      .on('close', resolve)
      .end(body);
  });
}

/** Each namespace has a share of its own, so together they get more than one could. */
async function severalNamespaces(trial: Trial): Promise<void> {
  const { kube } = trial.rig;
  const deliver = async (home: string): Promise<void> => {
    const { source, resource } = heavyAnnotations(home, AWAY);
    await kube.createAll(source, { ...resource, spec: { ...resource.spec, targets: namedTargets(AWAY, 100, home) } });
    await trial.untilReady(resource);
  };
  await trial.beside(
    `${EXTRA_NAMESPACES.length} namespaces, each with 100 copies with 127 KiB of annotations`,
    trial.bystander.update,
    () => Promise.all(EXTRA_NAMESPACES.map(deliver)),
  );
}

async function manyKeys(trial: Trial): Promise<void> {
  const { kube } = trial.rig;
  const shared = tinyKeys(HOSTILE, AWAY);
  for (const { source, resource } of shared) await kube.createAll(source, resource);
  for (const { resource } of shared) await trial.untilReady(resource);
  await trial.beside('40 sources of 60,000 keys', trial.bystander.update, async () => {
    const deaths = trial.deaths;
    const versions: string[] = [];
    for (const { grown } of shared) versions.push((await kube.replace(grown)).metadata.resourceVersion);
    for (const [index, { resource }] of shared.entries()) await trial.untilReady(resource, versions[index], deaths);
  });
}

async function quickChanges(trial: Trial): Promise<void> {
  const { kube, client } = trial.rig;
  const { source, resource } = withHistory(HOSTILE, AWAY);
  await kube.createAll(source, resource);
  await trial.untilReady(resource);

  // By watches, since the API server's counters would include the bystander's writes.
  const observers = await Promise.all([
    Observer.open(client, { resource: sharedResource, namespace: HOSTILE }),
    Observer.open(client, { resource: RESOURCES.Secret, namespace: PRODUCT_NAMESPACE }),
  ]);
  const [statuses, revisions] = [new Set(), new Set()];
  observers[0].follow(
    ({ metadata }) => metadata.name === resource.metadata.name && statuses.add(metadata.resourceVersion),
  );
  observers[1].follow(({ metadata }) => metadata.labels?.[REVISION_OF] && revisions.add(metadata.uid));
  let elapsedMs = 0;
  await trial.beside(`${QUICK_CHANGES} quick changes`, trial.bystander.update, async () => {
    elapsedMs = await timed(async () => {
      let last: Ref | undefined;
      for (let count = 1; count <= QUICK_CHANGES; count++)
        last = await kube.patch(source, { data: secretData({ value: String(count) }) });
      await trial.untilReady(resource, last?.metadata.resourceVersion);
    });
  });
  for (const observer of observers) observer.close();
  const allowance = allowanceFor(elapsedMs / 1000);
  trial.results.push(
    amount('Time until the last of those changes had arrived', elapsedMs, 'ms'),
    amount('Status writes for them', statuses.size, 'requests', allowance.statusWrites),
    amount('Revision Secrets for them', revisions.size, 'requests', allowance.revisions),
  );
}

/** Leaves the cluster unfit for other use: the control plane ends at over 15 GiB, and deleting the objects takes more. */
export async function hostileTenant(rig: Rig): Promise<Result[]> {
  const { cluster, kube } = rig;
  await kube.createAll(...[...HOSTILE_NAMESPACES, QUIET].map((name) => namespace(name)));
  const bystander = await Bystander.create(rig, 'quiet');
  const checked = await Bystander.create(rig, 'checked', { contentChecks: [{ key: 'blob', is: 'yaml' }] });
  await cluster.installChart({ injectPullSecrets: true });
  for (const child of [cluster.webhook, cluster.syncer]) await child.restart(VARIABLES);
  await bystander.apply();
  await rig.untilCalm();

  // Each case leaves its objects, so the later ones and the restart meet them all.
  const trial = new Trial(rig, bystander);
  await trial.delivery('1,000 copies with 127 KiB of annotations', heavyAnnotations(HOSTILE, AWAY));
  await severalNamespaces(trial);
  await manyKeys(trial);
  await trial.delivery('64 globs against 2,000 labels', costlyLabelGlobs(HOSTILE, AWAY));
  await quickChanges(trial);
  await costlyJobs(trial, checked);
  await bulkyObjects(trial);
  await countlessObjects(trial);
  await trial.restart();
  const [review, starred] = [reviewOfEmptyObjects(), manyStarGlobs(HOSTILE, 'fleet-*')];
  await trial.admissions('reviews of 19 MiB', () => postReview(rig, review));
  await trial.admissions('2,000 globs with many stars', () => kube.create(starred, '?dryRun=All'));
  // Last, since a death clears away what the cases before it have left.
  await fuzzersFinds(trial);

  const { results, peaks, failures } = trial;
  results.push(
    amount('Syncer memory through all of those', peaks.syncer, 'MiB', memoryLimitOf('syncer')),
    amount('Webhook memory through all of those', peaks.webhook, 'MiB', memoryLimitOf('webhook')),
    amount('Of those cases, with a death or an unserved CR', failures, 'cases', 0),
  );
  for (const { observer } of [bystander, checked]) observer.close();
  return results;
}
