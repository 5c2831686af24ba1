// What happens when a CR is deleted, or turns out to be gone.

import { planCleanUp, planRelease } from '../../core/plan/leftover.ts';
import { unknownContent } from '../../core/plan/source.ts';
import { type Change, isRemoval, type Leftover } from '../../core/plan/verdict.ts';
import { keyOf, type Reference } from '../../shared/api/address.ts';
import type { Kind } from '../../shared/api/kind.ts';
import { listSome } from '../../shared/api/names.ts';
import { NEVER } from '../../shared/time.ts';
import { noticeOfChanges } from '../status/events.ts';
import type { Context } from './context.ts';
import { deliver } from './delivery.ts';
import { type ResourceRecord, Superseded } from './record.ts';
import { survey } from './survey.ts';

interface Sweep {
  made: Change[];
  /** What is left afterwards. */
  leftovers: Leftover[];
  /** When to go on, or undefined if all that we can do is done. */
  resumeAt: number | undefined;
}

async function sweep(
  context: Context,
  owner: Reference,
  planLeftovers: () => Leftover[],
  confirm: () => Promise<void>,
): Promise<Sweep> {
  const { failures, clock } = context;
  const look = async (): Promise<Leftover[]> =>
    (await survey(context, keyOf(owner), () => ({ targets: [], leftovers: planLeftovers() }))).plan.leftovers;
  const due = (await look()).filter(isRemoval).filter(({ place }) => failures.isDue(place.key));
  if (due.length > 0) await confirm();
  const made = await deliver(context, due, { owner, revision: 0, turn: 0 });

  const leftovers = await look();
  const retries = leftovers
    .filter(({ action }) => action !== 'linger')
    .map(({ place }) => failures.all.get(place.key)?.retryAt ?? clock());
  return { made, leftovers, resumeAt: retries.length > 0 ? retries.reduce((a, b) => Math.min(a, b)) : undefined };
}

/** Follows the CR's policy for every copy, without batches, and then lets the CR go. */
export async function finalize(context: Context, record: ResourceRecord): Promise<number> {
  const { caches, events, history, failures, clock } = context;
  const { declaration } = record;
  const { kind, owner, intent } = declaration;
  // Its copy has an ownerReference, and is the garbage collector's business.
  if (kind.finalizer === undefined) return NEVER;

  // A write that landed after the clean-up would leave a copy behind. Its end brings us back here.
  if (failures.inBackground.size > 0) return NEVER;

  const { view } = caches;
  const planLeftovers = (): Leftover[] =>
    intent ? planCleanUp({ intent, view, now: clock() }) : planRelease(view, owner);
  const { made, leftovers, resumeAt } = await sweep(context, owner, planLeftovers, () => record.confirm());
  if (made.length > 0) events.post(declaration, noticeOfChanges('CleanedUp', 'on deletion', made));
  if (resumeAt !== undefined) {
    const supply = unknownContent({
      reason: 'Deleting',
      message: 'it is deleted once its copies are cleaned up; see status.outOfSync',
    });
    await record.report({
      intent,
      supply,
      plan: { targets: [], leftovers },
      rollout: record.status.rollout,
      failures: failures.all,
    });
    return resumeAt;
  }

  if (!declaration.object.metadata.finalizers?.includes(kind.finalizer)) return NEVER;
  if (leftovers.length > 0) {
    const message = `others' finalizers keep the deleted copies in ${listSome(leftovers.map(({ place }) => place.namespace))}`;
    events.post(declaration, { type: 'Warning', reason: 'CopyTerminating', message });
    context.log.warn({ reason: 'CopyTerminating' }, message);
  }
  if (intent?.historyLimit !== 0 || record.status.rollout?.history) await history.removeAll(owner);
  await record.setFinalizer(false);
  return NEVER;
}

/** Releases the copies that name a CR which does not exist, so that they can be edited again. */
export async function releaseOrphans(context: Context, kind: Kind, owner: Reference): Promise<number> {
  const { view, resources } = context.caches;
  const confirmGone = async (): Promise<void> => {
    if (await resources.readLive({ key: keyOf(owner), kind, owner })) throw new Superseded();
  };
  const { resumeAt } = await sweep(context, owner, () => planRelease(view, owner), confirmGone);
  return resumeAt ?? NEVER;
}
