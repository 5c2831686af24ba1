import { type Change, type Explanation, isWrite } from '../../core/plan/verdict.ts';
import type { Owner } from '../../shared/api/intent.ts';
import type { Kind } from '../../shared/api/kind.ts';
import { counted, listSome } from '../../shared/api/names.ts';
import type { Condition, Status } from '../../shared/api/status.ts';
import { messageOf } from '../../shared/errors.ts';
import { INSTALLATION } from '../../shared/installation.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { apiVersionOf, RESOURCES } from '../../shared/kube/resources.ts';
import type { Logger } from '../../shared/logging.ts';
import { type Clock, timestamp } from '../../shared/time.ts';

export interface Notice extends Explanation {
  type: 'Normal' | 'Warning';
}

function verbOf(change: Change): string {
  if (isWrite(change) && change.damaged) return 'repaired';
  return {
    create: 'created',
    update: 'updated',
    replace: 'replaced',
    delete: 'deleted',
    release: 'released',
    withdraw: 'unmerged',
  }[change.action];
}

/** One notice for changes that were made together. */
export function noticeOfChanges(reason: string, preface: string, changes: readonly Change[]): Notice {
  const namespacesByVerb = new Map<string, string[]>();
  for (const change of changes) {
    const { namespace } = change.place;
    if (!namespacesByVerb.get(verbOf(change))?.push(namespace)) namespacesByVerb.set(verbOf(change), [namespace]);
  }
  const parts = [...namespacesByVerb].map(
    ([verb, namespaces]) =>
      `${verb} ${counted(namespaces.length, 'copy', 'copies')} in ${listSome([...new Set(namespaces)].sort(), 5)}`,
  );
  return { type: 'Normal', reason, message: `${preface}: ${parts.join('; ')}` };
}

/** The changes of state between two statuses. A rollout that begins and ends between them has its batch's event. */
export function noticesBetween(before: Status, after: Status): Notice[] {
  const faultIn = ({ conditions }: Status): Condition | undefined =>
    conditions?.find(({ type, status }) => type === 'Degraded' && status === 'True');
  const [was, is] = [faultIn(before), faultIn(after)];
  const notices: Notice[] = [];
  if (is && is.reason !== was?.reason) notices.push({ type: 'Warning', reason: is.reason, message: is.message });
  const isReady = after.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  if (was && !is && isReady) notices.push({ type: 'Normal', reason: 'Recovered', message: `${was.reason} is over` });

  const pace = ({ conditions }: Status): Condition | undefined =>
    conditions?.find(({ type }) => type === 'Progressing');
  const now = pace(after);
  if (now && now.reason !== pace(before)?.reason && ['Suspended', 'PausedBetweenWaves'].includes(now.reason)) {
    notices.push({ type: 'Normal', reason: now.reason, message: now.message });
  }
  if (after.rollout?.phase === 'Complete' && before.rollout && before.rollout.phase !== 'Complete') {
    notices.push({
      type: 'Normal',
      reason: 'RolloutComplete',
      message: `revision ${after.rollout.revision} is rolled out`,
    });
  }
  return notices;
}

/** Posts Events on CRs. They are a courtesy: nothing waits for one, and one that fails is only logged. */
export class Events {
  private lastSerial = 0;

  constructor(
    private readonly client: KubeClient,
    private readonly clock: Clock,
    private readonly log: Logger,
  ) {}

  post({ kind, owner }: { kind: Kind; owner: Owner }, { type, reason, message }: Notice): void {
    const now = this.clock();
    // Events have whole seconds, so kubectl orders those of one second by name.
    this.lastSerial = Math.max(this.lastSerial + 1, now * 1000);
    const event = {
      metadata: { name: `${owner.name.slice(0, 200).replace(/[-.]+$/, '')}.${this.lastSerial.toString(16)}` },
      involvedObject: { apiVersion: apiVersionOf(kind), ...owner },
      type,
      reason,
      message: message.slice(0, 1024),
      source: { component: INSTALLATION.syncer },
      reportingComponent: INSTALLATION.syncer,
      firstTimestamp: timestamp(now),
      lastTimestamp: timestamp(now),
      count: 1,
    };
    this.client.create(RESOURCES.Event, owner.namespace, event, { metadataOnly: true }).catch((error: unknown) => {
      this.log.debug({ reason, error: messageOf(error) }, 'could not post an event');
    });
  }
}
