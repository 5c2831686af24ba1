import { isPresent, revisionOn } from '../../core/plan/observed.ts';
import { type Change, isWrite, type Plan, type Write } from '../../core/plan/verdict.ts';
import type { Health } from '../../core/workloads/health.ts';
import { keyOf } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { OWNER } from '../../shared/api/markers.ts';
import { counted, listSome } from '../../shared/api/names.ts';
import type { Restart, Rollout } from '../../shared/api/status.ts';
import { NotLeader } from '../leadership.ts';
import { watchedRestarts } from '../rollout/gate.ts';
import { type Disturbance, dueRestarts, type FindCopy, withMade, withSeen } from '../rollout/restart-list.ts';
import { bringsNewContent, mayRestartIn } from '../rollout/restarts.ts';
import { isUnprovenRevision } from '../rollout/standing.ts';
import type { Notice } from '../status/events.ts';
import { parseWorkload } from '../workloads/workloads.ts';
import { type Context, noteFailure, withWorkers } from './context.ts';
import { explainError } from './failures.ts';
import type { Survey } from './survey.ts';

/**
 * The requests about workloads. Restarts are listed in the status before their copy is written and made after it,
 * so a crash in between neither loses nor repeats one.
 */
export class Restarter {
  constructor(
    private readonly context: Context,
    private readonly intent: Intent,
    private readonly notify: (notice: Notice) => void,
  ) {}

  /** What the changes will disturb, and the changes that must wait because that could not be found out. */
  async lookAhead(
    changes: readonly Change[],
    revision: number,
    rollout: Rollout,
  ): Promise<{ disturbances: Disturbance[]; blind: Change[] }> {
    const { context, intent } = this;
    const [disturbances, blind]: [Disturbance[], Change[]] = [[], []];
    const disturbs = (write: Write): boolean =>
      mayRestartIn(intent, write.place.namespace, context.settings.policy) &&
      bringsNewContent(write, revision, rollout);
    await withWorkers(context, changes.filter(isWrite).filter(disturbs), async (write) => {
      const { namespace, name: copy, key } = write.place;
      try {
        disturbances.push({
          namespace,
          copy,
          revision,
          affected: await context.workloads.affectedBy(write, intent, revision),
        });
      } catch (error) {
        blind.push(write);
        noteFailure(context, key, explainError(error), rollout.revision);
      }
    });
    return { disturbances, blind };
  }

  /** Brings the list up to date with the copies, and makes the restarts that are due. */
  async restartListed(stored: Rollout, survey: Survey): Promise<Rollout> {
    if (!stored.restarts?.length) return stored;
    const { context, intent } = this;
    const findCopy = this.copyFinder(survey);
    const rollout = withSeen(stored, findCopy);
    if (intent.suspended) return rollout;

    const made: Restart[] = [];
    const due = dueRestarts(rollout, findCopy).filter(({ workload }) => context.failures.isDue(workload));
    await withWorkers(context, due, async (restart) => {
      if (await this.restart(restart)) made.push(restart);
    });
    if (made.length > 0) {
      const workloads = made.map(({ workload }) => workload).sort();
      const message = `restarted ${counted(made.length, 'workload')}: ${listSome(workloads, 5)}`;
      this.notify({ type: 'Normal', reason: 'WorkloadsRestarted', message });
    }
    return withMade(rollout, made, context.clock());
  }

  /** For a rollout that `restartListed` has returned. */
  async readHealth(rollout: Rollout, plan: Plan): Promise<Map<string, Health>> {
    const { context, intent } = this;
    const health = new Map<string, Health>();
    const watched = intent.suspended ? [] : watchedRestarts(rollout, { intent, plan });
    await withWorkers(context, watched, async ({ workload, revision, restartTime }) => {
      const reference = parseWorkload(workload);
      if (!reference || restartTime === undefined) return;
      // Taking back a restart for a proven revision hides nothing from the gate.
      const expected = isUnprovenRevision(revision, rollout) ? { owner: intent.owner, revision } : undefined;
      try {
        health.set(workload, await context.workloads.health(reference, expected));
        context.failures.clear(workload);
      } catch (error) {
        noteFailure(context, workload, explainError(error));
      }
    });
    return health;
  }

  /** A status can be edited, so a workload that it lists is touched only beside one of the CR's targets. */
  private copyFinder({ plan, view }: Survey): FindCopy {
    const { context, intent } = this;
    const targets = new Map(
      plan.targets.filter(({ place }) => !place.unreachable).map((verdict) => [verdict.place.key, verdict]),
    );
    return ({ workload, copy }) => {
      const namespace = parseWorkload(workload)?.namespace;
      if (namespace === undefined || !mayRestartIn(intent, namespace, context.settings.policy)) return undefined;
      const key = keyOf({ kind: intent.source.kind, namespace, name: copy });
      const [verdict, observed] = [targets.get(key), view.objectAt(key)];
      const isOurs = isPresent(observed) && observed.metadata.annotations?.[OWNER] === keyOf(intent.owner);
      return verdict && { verdict, stamp: isOurs ? revisionOn(observed) : undefined };
    };
  }

  private async restart({ workload, revision }: Restart): Promise<boolean> {
    const { context, intent } = this;
    const reference = parseWorkload(workload);
    if (!reference) return false;
    try {
      await context.workloads.restart(reference, intent, revision);
    } catch (error) {
      if (error instanceof NotLeader) throw error;
      noteFailure(context, workload, explainError(error), revision);
      return false;
    }
    context.failures.clear(workload);
    context.metrics.restarts.inc();
    context.log.info({ action: 'restart', ...reference, revision }, 'restarted');
    return true;
  }
}
