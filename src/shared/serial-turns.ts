import { FairShare, type Tenant } from './fair-share.ts';

const ONE = { count: 1, bytes: 1 };

// A pause grows with the long turn before it. It has a limit, so that the paused namespace is not starved.
/** Long enough for another namespace to ask for a turn. */
const pauseAlone = (tookMs: number): number => Math.min(tookMs, 250);
/** Long enough for another namespace to finish a small change. */
const pauseBesideOthers = (tookMs: number): number => Math.min(4 * tookMs, 2000);

export interface SerialTurn {
  end(tookMs: number): void;
}

/**
 * Gives one turn at a time, for work that cannot be interrupted. A small change needs several turns, with requests in
 * between, and must not wait behind a long turn for each of them. So a long turn pauses its namespace, and all large
 * work. The pause is extended once if another namespace takes a turn during the pause.
 */
export class SerialTurns {
  private readonly share: FairShare;
  /** The length of the turn that began the pause, until the pause is extended or over. */
  private pausedByMs: number | undefined;
  private resuming: NodeJS.Timeout | undefined;

  /** A turn of at least `longMs` is long, and work on more than `smallBytes` is large. */
  constructor(
    private readonly longMs: number,
    smallBytes: number = 0,
  ) {
    this.share = new FairShare({ total: ONE, perNamespace: ONE, smallBytes });
  }

  async take(tenant: Tenant, bytes: number = 0): Promise<SerialTurn> {
    const turn = await this.share.take(tenant, bytes);
    if (this.pausedByMs !== undefined) this.resumeIn(pauseBesideOthers(this.pausedByMs));
    this.pausedByMs = undefined;
    return {
      end: (tookMs) => {
        if (tookMs >= this.longMs) {
          this.share.pause(tenant.namespace);
          this.pausedByMs = tookMs;
          this.resumeIn(pauseAlone(tookMs));
        }
        turn.end();
      },
    };
  }

  /** All paused namespaces resume together, or two with long turns would each run during the other's pause. */
  private resumeIn(ms: number): void {
    clearTimeout(this.resuming);
    this.resuming = setTimeout(() => {
      this.pausedByMs = undefined;
      this.share.resumeAll();
    }, ms);
  }
}
