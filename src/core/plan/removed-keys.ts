// A key that the spec lists and the source has lost is more often a slip than a wish, and removing it would break every consumer.
import { keyOf } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { listSome, quote } from '../../shared/api/names.ts';
import type { Payload } from '../content/payload.ts';
import { isPresent } from './observed.ts';
import type { Explanation } from './verdict.ts';
import type { ClusterView } from './view.ts';

/** Undefined if the copies never had the listed keys that the payload lacks. One that cannot be read holds up no others. */
export function whyKeysAreLost(
  { missingKeys, digests }: Payload,
  { owner, projection }: Intent,
  view: ClusterView,
): Explanation | undefined {
  if (missingKeys.length === 0) return undefined;
  const observations = [...view.copiesOf(keyOf(owner))].map(({ key }) => view.objectAt(key));
  const contents = [...new Set(observations.filter(isPresent).map(({ keys }) => keys))];
  const newNames = new Map(projection.renames);
  const lost = missingKeys.filter((key) => {
    const name = newNames.get(key) ?? key;
    return !digests.has(name) && contents.some((keys) => keys.isOurs(name) && keys.digests.has(name));
  });
  const named = (keys: readonly string[]): string => listSome(keys.map(quote), 10);
  if (lost.length > 0) {
    const message = `the source has lost the key ${named(lost)}, so no copy is changed; put it back, or take it out of the spec`;
    return { reason: 'KeyNotFound', message, stalls: true };
  }
  return contents.length === 0 && observations.includes(undefined)
    ? {
        reason: 'KeyNotFound',
        message: `the source has no key ${named(missingKeys)}, and no copy can be read to see whether it had one`,
      }
    : undefined;
}
