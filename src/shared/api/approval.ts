// The annotations by which a person steers a CR's rollout.
import type { Labels } from '../kube/objects.ts';
import { ACCEPTED, ACCEPTED_BY, ACCEPTED_DELETIONS, APPROVED, APPROVED_BY, RETRY, REVOKED } from './markers.ts';

/** A change of one of these goes through the webhook, like a change of the spec. */
export const STEERING_ANNOTATIONS = [APPROVED, APPROVED_BY, ACCEPTED, ACCEPTED_DELETIONS, ACCEPTED_BY, RETRY, REVOKED];

/** The syncer keeps the last value in the status, which must stay small. */
export const LONGEST_RETRY = 63;

export interface Approval {
  revision: number;
  wave: string;
}

export function approvalText({ revision, wave }: Approval): string {
  return `${revision}/${wave}`;
}

export function parseApproval(text: string | undefined): Approval | undefined {
  const [, revision, wave] = /^([1-9]\d{0,8})\/(.+)$/.exec(text ?? '') ?? [];
  return wave === undefined ? undefined : { revision: Number(revision), wave };
}

export function parseRevoked(text: string | undefined): number | undefined {
  return /^(0|[1-9]\d{0,8})$/.test(text ?? '') ? Number(text) : undefined;
}

/** A revision or a generation. Both count from 1. */
export function parseOrdinal(text: string | undefined): number | undefined {
  return parseRevoked(text) || undefined;
}

export function parseRetry(text: string | undefined): string | undefined {
  return text && Array.from(text).length <= LONGEST_RETRY ? text : undefined;
}

export interface Steering {
  approval: Approval | undefined;
  /** This revision goes on without proof. */
  accepted: number | undefined;
  /** The deletions that are held back under this generation go ahead. */
  acceptedDeletions: number | undefined;
  /** Only a change of the text means anything. */
  retry: string | undefined;
  /** This revision and all before it are never to be served again. */
  revoked: number | undefined;
  /** The highest revision that the annotations name, or 0. A new CR starts above it, so that they apply to nothing. */
  highestNamed: number;
}

export function steeringOf(annotations: Labels = {}): Steering {
  const approval = parseApproval(annotations[APPROVED]);
  const revoked = parseRevoked(annotations[REVOKED]);
  const accepted = parseOrdinal(annotations[ACCEPTED]);
  return {
    approval,
    accepted,
    acceptedDeletions: parseOrdinal(annotations[ACCEPTED_DELETIONS]),
    retry: parseRetry(annotations[RETRY]),
    revoked,
    highestNamed: Math.max(approval?.revision ?? 0, accepted ?? 0, revoked ?? 0),
  };
}
