/** Lets `burst` things happen at once, and `perSecond` in the long run. */
export class TokenBucket {
  /** When the bucket will be full again. */
  private fullAt = 0;

  constructor(
    private readonly perSecond: number,
    private readonly burst: number,
  ) {}

  /** Takes a token, and returns the milliseconds until it may be spent. */
  reserve(): number {
    const now = performance.now();
    this.fullAt = Math.max(this.fullAt, now) + 1000 / this.perSecond;
    return this.fullAt - (this.burst * 1000) / this.perSecond - now;
  }
}
