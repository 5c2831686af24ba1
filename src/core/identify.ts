import { createHash } from 'node:crypto';

/** A short digest, for parts of a spec. Never for content. */
export function identify(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 16);
}
