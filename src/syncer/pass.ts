import type { ObservedObject } from '../core/index.ts';
import type { Turn } from '../shared/fair-share.ts';
import { isHeldWeakly, keepObserved } from './cache/compact.ts';
import { MemoryUse, MIB } from './memory.ts';
import { Superseded } from './resource.ts';
import type { UpstreamReadings } from './upstreams/upstreams.ts';

/**
 * Twice the memory that the largest legal object takes, since a rollout sees copies with the old content and with the
 * new.
 */
export const MOST_TARGET_BYTES = 56 * MIB;

/**
 * One reconcile of a CR: whether anything has changed since it began, and the large objects that it keeps in memory.
 */
export class Pass {
  readonly memory = new MemoryUse();
  /** By key, the version of a source that the spec was generated from. The pass must not serve another. */
  readonly assumed = new Map<string, string | undefined>();
  fromUpstreams: UpstreamReadings | undefined;
  private targetBytes = 0;

  constructor(
    private readonly turn: Turn,
    /** Whether something that concerns the CR has changed since the pass began. */
    readonly isTouched: () => boolean,
  ) {}

  /**
   * Holds `thing` in memory. If other passes leave no room, throws Superseded, and the CR's next pass waits until there
   * is room for all that this pass held.
   */
  keep(thing: object, bytes: number): void {
    this.memory.add(thing, bytes);
    this.claimMemory();
  }

  /** Like `keep`, for memory that need not outlive the pass. */
  count(bytes: number): void {
    this.memory.bytes += bytes;
    this.claimMemory();
  }

  claimMemory(): void {
    if (!this.turn.growTo(this.memory.bytes)) throw new Superseded();
  }

  get hasRoomForTargets(): boolean {
    return this.targetBytes < MOST_TARGET_BYTES / 2;
  }

  /**
   * Holds a target's observation in memory. Returns false if that would exceed MOST_TARGET_BYTES. Data that targets
   * share counts once.
   */
  keepTarget(observed: ObservedObject): boolean {
    if (!isHeldWeakly(observed)) return true;
    const before = this.memory.bytes;
    const isHeld = keepObserved(this.memory, observed, MOST_TARGET_BYTES - this.targetBytes);
    this.targetBytes += this.memory.bytes - before;
    return isHeld;
  }
}
