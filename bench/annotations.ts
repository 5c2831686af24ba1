// What following another replicator's annotations adds to a fan-out.
import { eventually } from '../test/support/eventually.ts';
import type { Ref } from '../test/support/kube.ts';
import { P, share, sharedResource } from '../test/support/objects.ts';
import type { FanOut } from './fan-out.ts';
import { type Result, ratio, timed } from './results.ts';
import { HOME, KIB, type Rig, secretOf } from './rig.ts';

const NAME = 'annotated';
const REFLECTOR = 'reflector.v1.k8s.emberstack.com/';
const ANNOTATIONS = {
  [`${REFLECTOR}reflection-allowed`]: 'true',
  [`${REFLECTOR}reflection-auto-enabled`]: 'true',
  [`${REFLECTOR}reflection-auto-namespaces`]: 'fleet-[0-9]+',
};

/** The other scenarios measure the defaults, so the annotations are followed only during this one. */
async function restartWith(rig: Rig, main: FanOut, variables?: Record<string, string>): Promise<void> {
  await Promise.all([rig.cluster.webhook.restart(variables), rig.cluster.syncer.restart(variables)]);
  // The API server may still hold a connection to the webhook's previous process.
  await eventually(() => rig.kube.create(share(main.source, ['default'], {}, 'probe'), '?dryRun=All'));
  await rig.untilCalm();
}

/** A Secret of 1 KiB whose annotations push it to the whole fleet. */
async function deliverAnnotated(rig: Rig) {
  const { kube, fleet } = rig;
  const observer = await rig.observeSecrets(NAME);
  let revision = 0;
  const untilEverywhere = async (write: (source: Ref) => Promise<unknown>): Promise<number> => {
    revision++;
    const source = secretOf(HOME, NAME, KIB);
    source.metadata.annotations = ANNOTATIONS;
    const seen = observer.sees(
      fleet.length,
      ({ metadata }) => metadata.annotations?.[`${P}revision`] === `${revision}`,
    );
    const time = await timed(() => Promise.all([write(source), seen]));
    await rig.verifyCopy(source, fleet.at(-1)!);
    return time;
  };

  await untilEverywhere((source) => kube.create(source));
  return {
    update: (): Promise<number> => untilEverywhere((source) => kube.replace(source)),
    async withdraw(): Promise<void> {
      observer.close();
      await kube.delete(secretOf(HOME, NAME, 0));
      await eventually(async () => {
        if (await kube.get(sharedResource(HOME, `${NAME}.secret.reflector`))) throw new Error('the CR is still there');
      }, 600_000);
    },
  };
}

export async function annotations(rig: Rig, main: FanOut): Promise<Result[]> {
  await restartWith(rig, main, { COMPAT_ANNOTATIONS: 'reflector', COMPAT_SOURCE_NAMESPACES: HOME });
  const annotated = await deliverAnnotated(rig);
  const [byResource, byAnnotations] = await rig.interleave('annotations', [
    () => main.update(),
    () => annotated.update(),
  ]);
  await annotated.withdraw();
  await restartWith(rig, main);
  return [ratio('Update of 1,000 copies of an annotated source, against a CR', byAnnotations, byResource, 1.1)];
}
