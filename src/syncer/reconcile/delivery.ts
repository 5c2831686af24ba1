import { type Change, isRemoval, isWrite, type Removal } from '../../core/plan/verdict.ts';
import { keyOf, type Reference } from '../../shared/api/address.ts';
import { hasCode } from '../../shared/kube/api-error.ts';
import { NEVER } from '../../shared/time.ts';
import { NotLeader } from '../leadership.ts';
import { type Context, noteFailure, withWorkers } from './context.ts';
import { explainError } from './failures.ts';

export interface Order {
  owner: Reference;
  /** Stamped on what is written. */
  revision: number;
  /** The rollout's revision, under which a failure is recorded. */
  turn: number;
  shouldStop?: () => boolean;
}

const CONTESTED = {
  reason: 'Contested',
  message: 'something else keeps changing it; look for another controller, or a mutating webhook',
};

/** A write that takes this long to fail is retried in the background. */
const SLOW_MS = 1000;

/** Releasing for a CR that is going does not depend on the namespace. Every other removal does. */
function restsOnNamespace({ action, cause }: Removal): boolean {
  return action !== 'release' || cause !== 'OwnerDeleted';
}

async function make(context: Context, change: Change, { owner, revision, turn }: Order): Promise<boolean> {
  const { caches, writer, failures, metrics, log } = context;
  const { action, place, observed } = change;
  if (failures.isContested(place.key)) {
    noteFailure(context, place.key, CONTESTED, turn);
    return false;
  }
  const startedAt = performance.now();
  try {
    const needsConfirming = isRemoval(change) && restsOnNamespace(change);
    if (needsConfirming && !(await caches.namespaces.confirm(place.namespace, change.namespace))) return false;
    const made = await caches.ledger.write(place, observed, keyOf(owner), () =>
      isWrite(change) ? writer.write(change, revision) : writer.remove(change, owner),
    );
    if (!made) return false;
  } catch (error) {
    if (error instanceof NotLeader) throw error;
    // Whether the write landed may be unknown, so the object is read before anything else is done to it.
    caches.ledger.distrust(place.key);
    const wasStale = hasCode(error, 409) || (observed !== undefined && hasCode(error, 404));
    if (wasStale) return false;
    noteFailure(context, place.key, explainError(error, isWrite(change) ? change.payload : undefined), turn);
    failures.slow[performance.now() - startedAt > SLOW_MS ? 'add' : 'delete'](place.key);
    return false;
  }
  failures.clear(place.key);
  metrics.writes.inc({ action });
  const why = isWrite(change) ? { revision, cause: change.damaged ? 'Damaged' : 'OutOfDate' } : { cause: change.cause };
  log.info({ action, kind: place.kind, namespace: place.namespace, name: place.name, ...why }, 'wrote');
  return true;
}

/** No pass waits for this, and all CRs together get a few workers for it, so hanging targets delay nobody. */
function retryInBackground(context: Context, change: Change, order: Order): void {
  const { caches, failures, slowLane } = context;
  const { key } = change.place;
  if (slowLane.activeCount + slowLane.pendingCount >= slowLane.concurrency) {
    failures.postpone(key);
    return;
  }
  failures.inBackground.add(key);
  failures.postpone(key, NEVER);
  // It rejects only when the term is over.
  void slowLane(() => make(context, change, order))
    .catch(() => false)
    .then(() => {
      failures.inBackground.delete(key);
      failures.postpone(key);
      caches.onTouch?.(keyOf(order.owner));
    });
}

/**
 * Makes the changes and returns those that were made. A failure is recorded and holds up nothing else. Writes come
 * before removals, so that a renamed copy is there before the old one goes.
 */
export async function deliver(context: Context, changes: readonly Change[], order: Order): Promise<Change[]> {
  const made: Change[] = [];
  const task = async (change: Change): Promise<void> => {
    if (context.failures.slow.has(change.place.key)) retryInBackground(context, change, order);
    else if (await make(context, change, order)) made.push(change);
  };
  const writes = changes.filter(isWrite);
  await withWorkers(context, writes, task, order.shouldStop);
  if (writes.length === 0 || !order.shouldStop?.())
    await withWorkers(context, changes.filter(isRemoval), task, order.shouldStop);
  return made;
}
