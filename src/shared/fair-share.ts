// Shares out something scarce: by namespace first, and then by CR.

/** Whom a piece of work is for. */
export interface Tenant {
  namespace: string;
  /** The CR's key. */
  key: string;
}

interface Amount {
  count: number;
  bytes: number;
}

export interface ShareLimits {
  /**
   * A turn may begin while less than this is in use, even if the turn itself then exceeds the bytes. Otherwise a turn
   * that is larger than the limit would never begin.
   */
  total: Amount;
  perNamespace: Amount;
  /**
   * A turn of up to this many bytes is limited only by the count, so it never waits for large turns to free their
   * bytes.
   */
  smallBytes: number;
  /**
   * Lets a turn begin although the total's bytes are used up, if its namespace then holds no more than an equal part of
   * them. Otherwise a few namespaces with slow turns would let the others have only one turn for each of theirs.
   */
  guaranteesEqualPart?: boolean;
}

const ONE = { count: 1, bytes: 1 };
export const ONE_AT_A_TIME: ShareLimits = { total: ONE, perNamespace: ONE, smallBytes: 0 };

export interface Turn {
  /** Claims more bytes. Returns false, and claims none, if a turn of that size could not begin now. */
  growTo(bytes: number): boolean;
  end(): void;
}

interface Waiter {
  bytes: number;
  begin(turn: Turn): void;
}

const NOTHING: Amount = { count: 0, bytes: 0 };

/** Moves an entry to the back of the queue, or removes the entry if `isEmpty`. */
function requeue<Value>(queue: Map<string, Value>, key: string, value: Value, isEmpty: boolean): void {
  queue.delete(key);
  if (!isEmpty) queue.set(key, value);
}

/** Gives turns round robin: to each waiting namespace, and within a namespace to each waiting CR. */
export class FairShare {
  private total = NOTHING;
  private readonly used = new Map<string, Amount>();
  private readonly waiting = new Map<string, Map<string, Waiter[]>>();
  private readonly paused = new Set<string>();

  constructor(private readonly limits: ShareLimits) {}

  take({ namespace, key }: Tenant, bytes: number): Promise<Turn> {
    return new Promise((begin) => {
      const ofNamespace = this.waiting.get(namespace) ?? new Map<string, Waiter[]>();
      const waiter = { bytes: this.counted(bytes), begin };
      if (!ofNamespace.get(key)?.push(waiter)) ofNamespace.set(key, [waiter]);
      this.waiting.set(namespace, ofNamespace);
      this.dispatch();
    });
  }

  async run<Result>(tenant: Tenant, bytes: number, task: () => Promise<Result>): Promise<Result> {
    const turn = await this.take(tenant, bytes);
    try {
      return await task();
    } finally {
      turn.end();
    }
  }

  /** The namespace gets no new turn until it is resumed, and keeps its place in the queue. */
  pause(namespace: string): void {
    this.paused.add(namespace);
  }

  /** Resumes the namespace that has been paused longest. Returns whether others are still paused. */
  resumeOne(): boolean {
    const [first = ''] = this.paused;
    this.paused.delete(first);
    this.dispatch();
    return this.paused.size > 0;
  }

  private counted(bytes: number): number {
    return bytes > this.limits.smallBytes ? bytes : 0;
  }

  /** Whether the bytes in use are under both limits, leaving out `own`, which the asking turn already holds. */
  private hasRoom(namespace: string, own: number): boolean {
    const { total, perNamespace } = this.limits;
    return this.total.bytes - own < total.bytes && (this.used.get(namespace)?.bytes ?? 0) - own < perNamespace.bytes;
  }

  private mayBegin(namespace: string, bytes: number): boolean {
    if (bytes === 0 || this.hasRoom(namespace, 0)) return true;
    const { total, perNamespace, guaranteesEqualPart } = this.limits;
    if (!guaranteesEqualPart) return false;
    const others = [...this.used].filter(([each, used]) => each !== namespace && used.bytes > 0).length;
    return (this.used.get(namespace)?.bytes ?? 0) + bytes <= Math.min(total.bytes / (others + 1), perNamespace.bytes);
  }

  private add(namespace: string, count: number, bytes: number): void {
    const plus = (amount: Amount = NOTHING): Amount => ({ count: amount.count + count, bytes: amount.bytes + bytes });
    const used = plus(this.used.get(namespace));
    this.total = plus(this.total);
    requeue(this.used, namespace, used, used.count === 0);
  }

  /** A namespace that gets a turn goes to the back of `waiting`, where this loop meets it again. */
  private dispatch(): void {
    const { total, perNamespace } = this.limits;
    for (const [namespace, ofNamespace] of this.waiting) {
      if (this.total.count >= total.count) return;
      if (this.paused.has(namespace) || (this.used.get(namespace)?.count ?? 0) >= perNamespace.count) continue;
      for (const [key, waiters] of ofNamespace) {
        const [next] = waiters;
        if (!next || !this.mayBegin(namespace, next.bytes)) continue;
        waiters.shift();
        requeue(ofNamespace, key, waiters, waiters.length === 0);
        requeue(this.waiting, namespace, ofNamespace, ofNamespace.size === 0);
        next.begin(this.begin(namespace, next.bytes));
        break;
      }
    }
  }

  private begin(namespace: string, firstBytes: number): Turn {
    let bytes = firstBytes;
    this.add(namespace, 1, bytes);
    return {
      growTo: (wanted) => {
        if (this.counted(wanted) <= bytes) return true;
        if (!this.hasRoom(namespace, bytes)) return false;
        this.add(namespace, 0, wanted - bytes);
        bytes = wanted;
        return true;
      },
      end: () => {
        this.add(namespace, -1, -bytes);
        this.dispatch();
      },
    };
  }
}
