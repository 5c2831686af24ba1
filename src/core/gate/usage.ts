// Which keys of a Secret or a ConfigMap a pod uses.
import type { V1Container, V1KeyToPath, V1PodSpec, V1Volume } from '@kubernetes/client-node';
import type { DataKind } from '../../shared/api/address.ts';

const DRIVERS = ['cephfs', 'cinder', 'flexVolume', 'iscsi', 'rbd', 'scaleIO', 'storageos'] as const;

export interface Use {
  name: string | undefined;
  /** Unset or empty means every key. */
  items?: readonly Pick<V1KeyToPath, 'key'>[];
  /** Whether a running pod sees a change. Only a volume that is mounted without `subPath` is updated. */
  isLive?: boolean;
}

function* inVolume({ secret, configMap, projected }: V1Volume, kind: DataKind): Iterable<Use | undefined> {
  if (kind === 'Secret') yield secret && { name: secret.secretName, items: secret.items };
  else yield configMap && { name: configMap.name, items: configMap.items };
  for (const source of projected?.sources ?? []) {
    const projection = kind === 'Secret' ? source.secret : source.configMap;
    yield projection && { name: projection.name, items: projection.items };
  }
}

function* inContainer({ envFrom = [], env = [] }: V1Container, kind: DataKind): Iterable<Use | undefined> {
  for (const { secretRef, configMapRef } of envFrom)
    yield { name: (kind === 'Secret' ? secretRef : configMapRef)?.name };
  for (const { valueFrom } of env) {
    const reference = kind === 'Secret' ? valueFrom?.secretKeyRef : valueFrom?.configMapKeyRef;
    yield reference && { name: reference.name, items: [reference] };
  }
}

/** Every reference of a pod to an object of that kind. */
export function usesOf(pod: V1PodSpec | undefined, kind: DataKind): Use[] {
  const { volumes = [], containers = [], initContainers = [], ephemeralContainers = [] } = pod ?? {};
  // Other init containers have ended by the time anything changes.
  const running = [...containers, ...initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always')];
  const mounts = running.flatMap(({ volumeMounts = [] }) => volumeMounts);
  const live = new Set(mounts.filter(({ subPath, subPathExpr }) => !subPath && !subPathExpr).map(({ name }) => name));
  return [
    ...volumes.flatMap((volume) =>
      [...inVolume(volume, kind)].map((use) => use && { ...use, isLive: live.has(volume.name) }),
    ),
    ...[...initContainers, ...containers, ...ephemeralContainers].flatMap((container) => [
      ...inContainer(container, kind),
    ]),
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
