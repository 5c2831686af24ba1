// When an object's data last changed, as far as its metadata can tell.
import type { Metadata } from '../../shared/kube/objects.ts';

/** The API server records whole seconds, so a change can lie this much after its time. */
const REST_OF_SECOND_MS = 999;

/**
 * For an object that anybody may have written: the latest time at which the data may have changed. Undefined if the API
 * server keeps no record of who wrote it.
 */
export function lastWriteOf({ creationTimestamp = '', managedFields = [] }: Metadata): number | undefined {
  const times = managedFields.flatMap(({ fieldsV1 = {}, time = '' }) =>
    'f:data' in fieldsV1 || 'f:binaryData' in fieldsV1 ? Date.parse(time) : [],
  );
  const [latest, createdAt] = [Math.max(...times), Date.parse(creationTimestamp)];
  if (!Number.isFinite(latest)) return undefined;
  return latest > createdAt ? latest + REST_OF_SECOND_MS : createdAt;
}
