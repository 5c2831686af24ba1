// The annotations by which a person steers a CR's rollout.
import type { Labels } from '../kube/objects.ts';
import { APPROVED, APPROVED_BY, REVOKED } from './markers.ts';

/** A change of one of these goes through the webhook, like a change of the spec. */
export const STEERING_ANNOTATIONS = [APPROVED, APPROVED_BY, REVOKED];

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

export interface Steering {
  approval: Approval | undefined;
  /** This revision and all before it are never to be served again. */
  revoked: number | undefined;
  /** The highest revision that the annotations name, or 0. A new CR starts above it, so that they apply to nothing. */
  highestNamed: number;
}

export function steeringOf(annotations: Labels = {}): Steering {
  const approval = parseApproval(annotations[APPROVED]);
  const revoked = parseRevoked(annotations[REVOKED]);
  return { approval, revoked, highestNamed: Math.max(approval?.revision ?? 0, revoked ?? 0) };
}
