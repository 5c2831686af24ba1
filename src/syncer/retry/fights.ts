import type { Clock } from '../../shared/time.ts';

/** So many writes of one content to one place within the window mean that something keeps undoing them. */
const MOST_REWRITES = 50;
/** Beyond this many, they are no longer worth an event each. */
const NOTABLE_REWRITES = 3;
const WINDOW_MS = 10_000;

/** Notices when another writer keeps undoing a CR's writes, so that the fight does not flood the API server. */
export class Fights {
  private readonly rewrites = new Map<string, number>();
  private windowEnd = 0;

  constructor(private readonly clock: Clock) {}

  /** Counts an attempt to write, and says whether it is one too many. */
  isContested(key: string): boolean {
    if (this.clock() > this.windowEnd) {
      this.rewrites.clear();
      this.windowEnd = this.clock() + WINDOW_MS;
    }
    const count = (this.rewrites.get(key) ?? 0) + 1;
    this.rewrites.set(key, count);
    return count > MOST_REWRITES;
  }

  isRepetitive(key: string): boolean {
    return (this.rewrites.get(key) ?? 0) > NOTABLE_REWRITES;
  }

  reset(): void {
    this.rewrites.clear();
  }
}
