// The annotations by which a person steers a rollout. On a new CR, as in a restore, they are admitted as they are: the
// syncer numbers its revisions above any that they name.
import { approvalText, parseApproval, parseRevoked, STEERING_ANNOTATIONS } from '../../shared/api/approval.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { APPROVED, APPROVED_BY, REVOKED } from '../../shared/api/markers.ts';
import { listSome, quote } from '../../shared/api/names.ts';
import type { Problem } from '../../shared/api/schema.ts';
import type { Request } from '../review.ts';

type Update = Pick<Request, 'object' | 'oldObject' | 'userInfo'>;

function valuesOf({ oldObject, object }: Update, key: string): [before?: string, after?: string] {
  return [oldObject?.metadata.annotations?.[key], object?.metadata.annotations?.[key]];
}

function changes(request: Update, key: string): boolean {
  const [before, after] = valuesOf(request, key);
  return Boolean(request.oldObject && request.object) && before !== after;
}

export function changesSteering(request: Request): boolean {
  return STEERING_ANNOTATIONS.some((key) => changes(request, key));
}

function pathOf(key: string): string {
  return `metadata.annotations[${quote(key)}]`;
}

/** Who the CR should say has approved, after this request. */
export function approverAfter(request: Update): string | undefined {
  if (request.object?.metadata.annotations?.[APPROVED] === undefined) return undefined;
  return changes(request, APPROVED) ? request.userInfo.username : valuesOf(request, APPROVED_BY)[0];
}

const NOT_YOURS_TO_SET: Problem = {
  path: pathOf(APPROVED_BY),
  message: `records who set ${APPROVED}, and only Propagator writes it; leave it out`,
};

/** For the mutator. A manifest that lacks the annotation, or still has the last approver, is put right. */
export function approverPatch(request: Request): object[] | Problem {
  const [[before, given], approver] = [valuesOf(request, APPROVED_BY), approverAfter(request)];
  if (!changesSteering(request) || given === approver) return [];
  if (given !== undefined && given !== before) return NOT_YOURS_TO_SET;
  const path = `/metadata/annotations/${APPROVED_BY.replace('/', '~1')}`;
  return [approver === undefined ? { op: 'remove', path } : { op: 'add', path, value: approver }];
}

function whyRefused(text: string, { oldObject }: Request, { strategy }: Intent): string | undefined {
  const approval = parseApproval(text);
  const { revision, progress } = oldObject?.status?.rollout ?? {};
  const waves = strategy.waves.map(({ name }) => name);
  if (!approval) return `${quote(text)} is not "<revision>/<wave>"; "propagator rollout promote" sets it for you`;
  if (!waves.includes(approval.wave)) {
    const known = waves.length > 0 ? `name one of ${listSome(waves, 8)}` : 'spec.strategy has no waves';
    return `there is no wave ${quote(approval.wave)}; ${known}`;
  }
  if (revision === undefined) return 'there is no revision to approve yet; wait for status.rollout';
  if (approval.revision !== revision)
    return `names revision ${approval.revision}, and the rollout is of revision ${revision}; look at that one, and approve ${quote(approvalText({ ...approval, revision }))}`;
  return (
    progress?.settleFrom && `revision ${revision} is still settling, so its content may change; approve it afterwards`
  );
}

function whyNotRevocable(request: Request): string | undefined {
  const [before, text] = valuesOf(request, REVOKED);
  const [least = -1, revoked] = [parseRevoked(before), parseRevoked(text)];
  const current = request.oldObject?.status?.rollout?.revision;
  if (text !== undefined && revoked === undefined)
    return `${quote(text)} is not a revision's number; "propagator revoke" sets it for you`;
  if ((revoked ?? -1) < least) return `can only rise, since what has leaked stays leaked; leave it at ${least}`;
  if (revoked === undefined || revoked < (current ?? 0)) return undefined;
  return `must be below the current revision${current === undefined ? ', and there is none yet' : `, ${current}`}; give the source its new value first`;
}

/** For the validating webhook, which sees the object as it will be stored. */
export function approvalProblems(request: Request, intent: Intent): Problem[] {
  if (!changesSteering(request)) return [];
  const [, text] = valuesOf(request, APPROVED);
  const why = text !== undefined && changes(request, APPROVED) ? whyRefused(text, request, intent) : undefined;
  const whyNot = changes(request, REVOKED) ? whyNotRevocable(request) : undefined;
  return [
    ...(whyNot ? [{ path: pathOf(REVOKED), message: whyNot }] : []),
    ...(why ? [{ path: pathOf(APPROVED), message: why }] : []),
    ...(valuesOf(request, APPROVED_BY)[1] === approverAfter(request) ? [] : [NOT_YOURS_TO_SET]),
  ];
}
