import { Counter, Histogram, type Registry } from 'prom-client';
import { DATA_KINDS } from '../shared/api/address.ts';
import { KINDS } from '../shared/api/kinds/index.ts';
import { messageOf } from '../shared/errors.ts';
import type { Logger } from '../shared/logging.ts';
import {
  ALLOW,
  answer,
  type Decision,
  forbid,
  MalformedReview,
  parseReview,
  type Request,
  type Rule,
} from './review.ts';

/** Takes the body of a request and gives the review to send back. Throws only a MalformedReview without a uid. */
export type Handler = (body: Buffer) => Promise<object>;

/** Anyone who can reach the port chooses the kind, and must not be able to grow the metrics with it. */
const KNOWN_KINDS: readonly string[] = [...DATA_KINDS, 'Pod', ...KINDS.map(({ kind }) => kind)];

/** Turns rules into handlers that count each decision and log each denial. All but the `openRoutes` fail closed. */
export function admissionHandlers(
  rules: Record<string, Rule>,
  log: Logger,
  registry: Registry,
  openRoutes: readonly string[] = [],
): Map<string, Handler> {
  const admissions = new Counter({
    name: 'propagator_admissions_total',
    help: 'Admission reviews answered.',
    labelNames: ['route', 'kind', 'allowed'],
    registers: [registry],
  });
  const duration = new Histogram({
    name: 'propagator_admission_seconds',
    help: 'Time taken to answer an admission review.',
    labelNames: ['route'],
    buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10],
    registers: [registry],
  });

  const decide = async (route: string, rule: Rule, request: Request): Promise<Decision> => {
    try {
      return await rule(request);
    } catch (error) {
      log.error({ uid: request.uid, error: messageOf(error) }, 'a rule failed');
      if (openRoutes.includes(route)) return ALLOW;
      return forbid(`the request could not be checked; try again: ${messageOf(error)}`);
    }
  };

  const answerUnread = (route: string, error: unknown): object => {
    if (!(error instanceof MalformedReview) || error.uid === undefined) throw error;
    if (openRoutes.includes(route)) return answer(error.uid, ALLOW);
    log.info({ uid: error.uid, reason: error.message }, 'denied');
    return answer(error.uid, forbid(error.message));
  };

  const handlerOf =
    (route: string, rule: Rule): Handler =>
    async (body) => {
      const stopTimer = duration.startTimer({ route });
      let request: Request;
      try {
        request = parseReview(body);
      } catch (error) {
        return answerUnread(route, error);
      }
      const decision = await decide(route, rule, request);
      const { kind } = request.kind;
      if (!decision.allowed) {
        const { uid, operation, namespace, dryRun, userInfo } = request;
        const name = (request.object ?? request.oldObject)?.metadata.name;
        log.info(
          { uid, user: userInfo.username, operation, kind, namespace, name, dryRun, reason: decision.message },
          'denied',
        );
      }
      admissions.inc({ route, kind: KNOWN_KINDS.includes(kind) ? kind : 'other', allowed: String(decision.allowed) });
      stopTimer();
      return answer(request.uid, decision);
    };

  return new Map(Object.entries(rules).map(([route, rule]) => [route, handlerOf(route, rule)]));
}
