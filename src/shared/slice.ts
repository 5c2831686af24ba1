/** After this much work the event loop gets to run, so that replies are read and the Lease is renewed. */
export const SLICE_MS = 10;

/**
 * Keeps one long run of small steps from holding the thread. Awaiting a stream does not do that, since Node reads
 * megabytes from one socket before it turns to the next.
 */
export class Slice {
  /** Unset until the first step in this iteration of the event loop. */
  private endsAt: number | undefined;

  /**
   * Before each step, await `setImmediate` for as long as this returns true. The method is not async itself, since an
   * await at every step would let a pass begin between the events of one network read.
   */
  isOver(): boolean {
    if (this.endsAt !== undefined) return performance.now() > this.endsAt;
    this.endsAt = performance.now() + SLICE_MS;
    setImmediate(() => (this.endsAt = undefined));
    return false;
  }
}
