// Which keys of a Secret or a ConfigMap a pod uses.
import type {
  V1Container,
  V1EnvFromSource,
  V1KeyToPath,
  V1PodSpec,
  V1Volume,
  V1VolumeMount,
} from '@kubernetes/client-node';
import type { DataKind, Reference } from '../../shared/api/address.ts';
import { EVERY_KEY, type KeySet, keysOf, NO_KEY, without } from './keys.ts';

const DRIVERS = ['cephfs', 'cinder', 'flexVolume', 'iscsi', 'rbd', 'scaleIO', 'storageos'] as const;

export interface Use {
  name: string | undefined;
  /** Unset or empty means every key. */
  items?: readonly Pick<V1KeyToPath, 'key'>[];
  /** Whether a running pod sees a change. Only a volume that is mounted without `subPath` is updated. */
  isLive?: boolean;
  isFile?: boolean;
  /** Set if containers see only some of these keys: through a `subPath`, or because later variables override the others. */
  visible?: KeySet | undefined;
}

type Projection = { name: string | undefined; items: readonly V1KeyToPath[] | undefined };

function* inVolume({ secret, configMap, projected }: V1Volume, kind: DataKind): Iterable<Projection | undefined> {
  if (kind === 'Secret') yield secret && { name: secret.secretName, items: secret.items };
  else yield configMap && { name: configMap.name, items: configMap.items };
  for (const source of projected?.sources ?? []) {
    const projection = kind === 'Secret' ? source.secret : source.configMap;
    yield projection && { name: projection.name, items: projection.items };
  }
}

/** Undefined if a mount shows the whole volume. What a `subPathExpr` shows is not known, so no key counts for it. */
function keysMounted({ items }: Projection, mounts: readonly V1VolumeMount[]): KeySet | undefined {
  const paths = mounts
    .filter(({ subPathExpr }) => !subPathExpr)
    .map(({ subPath = '' }) => subPath.replace(/^\.(\/|$)|\/$/g, ''));
  if (paths.includes('')) return undefined;
  if (!items?.length) return keysOf(paths);
  return keysOf(
    items.filter(({ path }) => paths.some((each) => `${path}/`.startsWith(`${each}/`))).map(({ key }) => key),
  );
}

/** The keys of another Secret or ConfigMap of the namespace. Undefined if it has not been read. */
export type KeysAt = (source: EnvSource) => readonly string[] | undefined;

export type EnvSource = Pick<Reference<DataKind>, 'kind' | 'name'>;

function sourceOf({ secretRef, configMapRef }: V1EnvFromSource): EnvSource {
  return secretRef
    ? { kind: 'Secret', name: secretRef.name ?? '' }
    : { kind: 'ConfigMap', name: configMapRef?.name ?? '' };
}

/** The sources whose variables take the place of those that such an object gives, since they come after it. */
export function laterSources(pod: V1PodSpec | undefined, isMeant: (source: EnvSource) => boolean): EnvSource[] {
  return [...(pod?.initContainers ?? []), ...(pod?.containers ?? [])].flatMap(({ envFrom = [] }) => {
    const sources = envFrom.map(sourceOf);
    return sources.some(isMeant) ? sources.slice(sources.findIndex(isMeant) + 1) : [];
  });
}

/** A container with more sources is not judged on them, which bounds the work that one tenant can cause. */
export const MOST_LATER_SOURCES = 16;

function keysNotOverridden({ envFrom = [], env = [] }: V1Container, index: number, keysAt: KeysAt): KeySet {
  if (envFrom.length - index - 1 > MOST_LATER_SOURCES) return NO_KEY;
  const variables = env.map(({ name }) => name);
  for (const later of envFrom.slice(index + 1)) {
    const keys = keysAt(sourceOf(later));
    if (!keys) return NO_KEY;
    for (const key of keys) variables.push(`${later.prefix ?? ''}${key}`);
  }
  const prefix = envFrom[index]?.prefix ?? '';
  return without(
    EVERY_KEY,
    keysOf(variables.flatMap((name) => (name.startsWith(prefix) ? name.slice(prefix.length) : []))),
  );
}

function* inContainer(container: V1Container, kind: DataKind, keysAt: KeysAt): Iterable<Use | undefined> {
  const { envFrom = [], env = [] } = container;
  for (const [index, source] of envFrom.map(sourceOf).entries())
    if (source.kind === kind) yield { name: source.name, visible: keysNotOverridden(container, index, keysAt) };
  const lastOfName = new Map(env.map((variable) => [variable.name, variable]));
  for (const variable of env) {
    const reference = kind === 'Secret' ? variable.valueFrom?.secretKeyRef : variable.valueFrom?.configMapKeyRef;
    yield reference && {
      name: reference.name,
      items: [reference],
      visible: lastOfName.get(variable.name) === variable ? undefined : NO_KEY,
    };
  }
}

/** Every reference of a pod to an object of that kind. */
export function usesOf(pod: V1PodSpec | undefined, kind: DataKind, keysAt: KeysAt = () => undefined): Use[] {
  const { volumes = [], containers = [], initContainers = [], ephemeralContainers = [] } = pod ?? {};
  const all = [...initContainers, ...containers, ...ephemeralContainers];
  // Other init containers have ended by the time anything changes.
  const running = [...containers, ...initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always')];
  const mountsOf = (volume: V1Volume, some: readonly V1Container[]): V1VolumeMount[] =>
    some.flatMap(({ volumeMounts = [] }) => volumeMounts.filter(({ name }) => name === volume.name));
  const ofVolume = (volume: V1Volume, projection: Projection): Use => ({
    ...projection,
    isFile: true,
    isLive: mountsOf(volume, running).some(({ subPath, subPathExpr }) => !subPath && !subPathExpr),
    visible: keysMounted(projection, mountsOf(volume, all)),
  });
  return [
    ...volumes.flatMap((volume) => [...inVolume(volume, kind)].map((each) => each && ofVolume(volume, each))),
    ...all.flatMap((container) => [...inContainer(container, kind, keysAt)]),
  ].filter((use) => use?.name !== undefined) as Use[];
}

/** The Secrets that the kubelet or a volume driver reads for a pod. The pod's health says nothing about those. */
export function secretsReadForPod({ imagePullSecrets = [], volumes = [] }: Partial<V1PodSpec> = {}): string[] {
  const ofDrivers = volumes.flatMap((volume) => [
    volume.azureFile?.secretName,
    volume.csi?.nodePublishSecretRef?.name,
    ...DRIVERS.map((driver) => volume[driver]?.secretRef?.name),
  ]);
  return [...imagePullSecrets.map(({ name }) => name), ...ofDrivers].flatMap((name) => name ?? []);
}
