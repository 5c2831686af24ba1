import {
  type Change,
  FAILURE_KEY,
  isRemoval,
  isWrite,
  type MetadataUpdate,
  type ObservedObject,
  type Place,
  type Removal,
} from '../../core/index.ts';
import type { Reference } from '../../shared/api/address.ts';
import { hasCode } from '../../shared/kube/api-error.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import type { Logger } from '../../shared/logging.ts';
import { abridgedBytesOf } from '../cache/compact.ts';
import { NotLeader } from '../leadership.ts';
import type { Pass } from '../pass.ts';
import { type Requests } from '../requests.ts';
import type { HangingWrites } from '../retry/hanging.ts';
import type { Services } from '../services.ts';
import type { PostEvent } from './writer.ts';

export interface Revisions {
  /** The revision that the written copies are annotated with. */
  written: number;
  /** The rollout's revision, under which a failure is recorded. */
  current: number;
}

interface Request {
  place: Place;
  observed: ObservedObject | undefined;
  failureKey: string;
  /** Only the same kind of request, made again and again, is a sign of a fight. */
  kind: 'write' | 'removal';
  /** Resolves to false if the request should not be sent after all. */
  confirm?: () => Promise<boolean>;
  send: () => Promise<ObservedObject | undefined>;
}

/**
 * Whether the removal depends on the state of the copy's namespace. Only releasing the copies of a deleted CR does not.
 */
function restsOnNamespace({ action, cause }: Removal): boolean {
  return action !== 'release' || cause !== 'OwnerDeleted';
}

/**
 * A byte of metadata costs about four times what a byte of data does. Every metadata watch receives it too, ours
 * included, and the API server records who set each label and annotation.
 */
const METADATA_WEIGHT = 4;

/**
 * Estimates the size of the requests for a change. Even a change of markers alone reads the whole object and sends it
 * back.
 */
function bytesOf(change: Change | MetadataUpdate): number {
  const { observed } = change;
  const data = Math.max('payload' in change ? change.payload.size : 0, observed?.keys.size ?? 0);
  const given = 'payload' in change ? change.marks.given.size : 0;
  return data + METADATA_WEIGHT * Math.max(given, abridgedBytesOf(observed));
}

/** Makes one CR's changes to copies. */
export class CopyChanger {
  constructor(
    private readonly services: Pick<Services, 'caches' | 'writer' | 'metrics' | 'events'>,
    private readonly owner: Reference,
    private readonly requests: Requests,
    private readonly hanging: HangingWrites,
    private readonly log: Logger,
  ) {}

  /**
   * Returns the changes that were made. Writes come before removals, so that a renamed copy exists before the copy with
   * the old name goes.
   */
  async makeAll(
    pass: Pass,
    changes: readonly Change[],
    revisions: Revisions,
    shouldStop?: () => boolean,
  ): Promise<Change[]> {
    const made: Change[] = [];
    const task = async (change: Change): Promise<void> => {
      const { key } = change.place;
      if (this.hanging.has(key))
        this.hanging.retry(key, () =>
          this.requests.inTurn(bytesOf(change), () => this.make(undefined, change, revisions)),
        );
      else if (await this.make(pass, change, revisions)) made.push(change);
    };
    const writes = changes.filter(isWrite);
    await this.requests.sideBySide(writes, task, { shouldStop, bytesOf });
    if (writes.length === 0 || !shouldStop?.())
      await this.requests.sideBySide(changes.filter(isRemoval), task, { shouldStop, bytesOf });
    return made;
  }

  updateMetadata(
    pass: Pass,
    updates: readonly MetadataUpdate[],
    revision: number,
    shouldStop: () => boolean,
  ): Promise<void> {
    const task = async (update: MetadataUpdate): Promise<void> => {
      const { place, observed, cause } = update;
      const send = (): Promise<ObservedObject> => this.services.writer.updateMetadata(update);
      const failureKey = FAILURE_KEY.updateMetadata(place.key);
      if (await this.send(pass, { place, observed, failureKey, kind: 'write', send }, revision))
        this.record('update', place, { cause });
    };
    return this.requests.sideBySide(updates, task, { shouldStop, bytesOf });
  }

  private async make(pass: Pass | undefined, change: Change, { written, current }: Revisions): Promise<boolean> {
    const { caches, writer, events } = this.services;
    const { action, place, observed } = change;
    const post: PostEvent = (notice) => {
      events.post(this.requests.tenant, RESOURCES[place.kind], { ...place, uid: observed?.metadata.uid ?? '' }, notice);
      this.log.warn({ object: place.key, reason: notice.reason }, notice.message);
    };
    const how: Omit<Request, 'place' | 'observed' | 'failureKey'> = isWrite(change)
      ? { kind: 'write', send: () => writer.write(change, written, this.owner, post) }
      : {
          kind: 'removal',
          confirm: async () =>
            !restsOnNamespace(change) || caches.namespaces.confirm(place.namespace, change.namespace),
          send: () => writer.remove(change, this.owner, post),
        };
    if (!(await this.send(pass, { place, observed, failureKey: place.key, ...how }, current))) return false;
    this.record(
      action,
      place,
      isWrite(change)
        ? { revision: written, cause: change.damaged ? 'Damaged' : 'OutOfDate' }
        : { cause: change.cause },
    );
    return true;
  }

  /** `pass` is unset for a retry in the background. */
  private async send(
    pass: Pass | undefined,
    { place, observed, failureKey, kind, confirm, send }: Request,
    revision: number,
  ): Promise<boolean> {
    const { ledger, objects } = this.services.caches;
    const { requests } = this;
    const startedAt = performance.now();
    const sendAndKeep = async (): Promise<ObservedObject | undefined> => {
      const stored = await send();
      const kept = stored && objects.compactor.compact(stored);
      // Hold the observation in memory, or the next pass would have to read a large copy again.
      if (kept) pass?.keepTarget(kept);
      return kept;
    };
    try {
      if (confirm && !(await confirm())) return false;
      if (!(await ledger.write(place, observed, requests.tenant.key, sendAndKeep))) return false;
    } catch (error) {
      if (error instanceof NotLeader) throw error;
      // Whether the write landed may be unknown, so the object must be read again before the next write.
      ledger.distrust(place.key);
      const wasStale = hasCode(error, 409) || (observed !== undefined && hasCode(error, 404));
      if (wasStale) {
        requests.noteChange(failureKey, kind, revision);
      } else {
        requests.failWith(failureKey, error, revision);
        this.hanging.noteFailure(failureKey, performance.now() - startedAt);
      }
      return false;
    }
    // Keep the failure while another writer keeps undoing our change. Its attempts then add up, which lets a rollout
    // complete without this copy.
    if (requests.noteChange(failureKey, kind, revision) === 'calm') requests.backoffs.clear(failureKey);
    return true;
  }

  private record(action: Change['action'], { kind, namespace, name }: Place, why: object): void {
    this.services.metrics.writes.inc({ action });
    this.log.info({ action, kind, namespace, name, ...why }, 'wrote');
  }
}
