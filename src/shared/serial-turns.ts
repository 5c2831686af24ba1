import { FairShare, ONE_AT_A_TIME, type Tenant } from './fair-share.ts';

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
 * between, and must not wait behind a long turn for each of them. So a long turn pauses its namespace, and the pause is
 * extended once if another namespace takes a turn meanwhile.
 */
export class SerialTurns {
  private readonly share = new FairShare(ONE_AT_A_TIME);
  /** The length of the latest long turn, until its pause is extended or over. */
  private pausedByMs: number | undefined;
  private isTaken = false;
  /** A pause has run out during the current turn, which may turn out to be long. */
  private isResumptionDue = false;
  private resuming: NodeJS.Timeout | undefined;

  /** A turn of at least `longMs` is long. */
  constructor(private readonly longMs: number) {}

  async take(tenant: Tenant): Promise<SerialTurn> {
    const turn = await this.share.take(tenant, 0);
    this.isTaken = true;
    if (this.pausedByMs !== undefined) this.resumeIn(pauseBesideOthers(this.pausedByMs));
    this.pausedByMs = undefined;
    return {
      end: (tookMs) => {
        this.isTaken = false;
        if (tookMs >= this.longMs) {
          this.share.pause(tenant.namespace);
          this.pausedByMs = tookMs;
          this.resumeIn(pauseAlone(tookMs));
        }
        if (this.isResumptionDue) this.resume();
        turn.end();
      },
    };
  }

  private resumeIn(ms: number): void {
    clearTimeout(this.resuming);
    this.isResumptionDue = false;
    this.resuming = setTimeout(() => this.resume(), ms);
  }

  /**
   * Namespaces resume one by one, and each long turn puts off the next resumption. Otherwise several namespaces would
   * take their long turns back to back, or each during another's pause.
   */
  private resume(): void {
    this.isResumptionDue = this.isTaken;
    if (this.isTaken) return;
    this.pausedByMs = undefined;
    if (this.share.resumeOne()) this.resumeIn(this.longMs);
  }
}
