/** Runs work in order of arrival, as far as its bytes fit. */
class Budget {
  private used = 0;
  private readonly waiting: { bytes: number; start(): void }[] = [];

  constructor(private readonly size: number) {}

  get isIdle(): boolean {
    return this.used === 0 && this.waiting.length === 0;
  }

  async run(bytes: number, work: () => Promise<void>): Promise<void> {
    await new Promise<void>((start) => {
      this.waiting.push({ bytes, start });
      this.startWhatFits();
    });
    try {
      await work();
    } finally {
      this.used -= bytes;
      this.startWhatFits();
    }
  }

  private startWhatFits(): void {
    for (let next = this.waiting[0]; next && this.used + next.bytes <= this.size; next = this.waiting[0]) {
      this.waiting.shift();
      this.used += next.bytes;
      next.start();
    }
  }
}

/**
 * Bounds the bytes of work in progress. Work first waits for its sender's share, so that one sender's backlog never
 * stands in the common queue.
 */
export class Turns {
  private readonly total: Budget;
  private readonly shares = new Map<string, Budget>();

  constructor(private readonly bytes: { share: number; total: number }) {
    this.total = new Budget(bytes.total);
  }

  /** Work that is larger than a share takes the whole share. */
  async run(sender: string, size: number, work: () => Promise<void>): Promise<void> {
    const bytes = Math.min(size, this.bytes.share);
    const share = this.shares.get(sender) ?? new Budget(this.bytes.share);
    this.shares.set(sender, share);
    try {
      await share.run(bytes, () => this.total.run(bytes, work));
    } finally {
      if (this.shares.get(sender)?.isIdle) this.shares.delete(sender);
    }
  }
}
