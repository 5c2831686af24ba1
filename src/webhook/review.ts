// The AdmissionReview envelope: what comes in, what a rule decides, and what goes out.
import { Ajv } from 'ajv';
import Type, { type Static } from 'typebox';
import type { DataObject, Metadata } from '../shared/kube/objects.ts';

const TextMap = Type.Record(Type.String(), Type.String());
const DataMap = Type.Record(Type.String(), Type.Unsafe({ type: ['string', 'null'] }));

export interface ReviewedObject extends Omit<DataObject, 'metadata'> {
  /** A mutator sees an object before `generateName` has given it a name. */
  metadata: Partial<Metadata>;
  spec?: unknown;
}

/** Checks the fields that a rule reads. */
const ReviewedObject = Type.Unsafe<ReviewedObject | null>({
  ...Type.Object({
    metadata: Type.Partial(
      Type.Object({
        name: Type.String(),
        namespace: Type.String(),
        labels: TextMap,
        annotations: TextMap,
        ownerReferences: Type.Array(Type.Object({ uid: Type.String() })),
      }),
    ),
    data: Type.Optional(DataMap),
    binaryData: Type.Optional(DataMap),
  }),
  type: ['object', 'null'],
});

const User = Type.Object({
  username: Type.String(),
  uid: Type.Optional(Type.String()),
  groups: Type.Optional(Type.Array(Type.String())),
  extra: Type.Optional(Type.Record(Type.String(), Type.Array(Type.String()))),
});
export type User = Static<typeof User>;

const Request = Type.Object({
  uid: Type.String({ minLength: 1, maxLength: 256 }),
  kind: Type.Object({ kind: Type.String({ maxLength: 63 }) }),
  operation: Type.Enum(['CREATE', 'UPDATE', 'DELETE', 'CONNECT']),
  namespace: Type.Optional(Type.String({ maxLength: 63 })),
  userInfo: User,
  dryRun: Type.Optional(Type.Boolean()),
  object: Type.Optional(ReviewedObject),
  oldObject: Type.Optional(ReviewedObject),
});
export type Request = Static<typeof Request>;

export type Decision =
  | { allowed: true; warnings?: string[]; patch?: object[] }
  | { allowed: false; reason: 'Invalid' | 'Forbidden'; message: string };

/** A rule maps a request to a decision, and knows nothing of HTTP. */
export type Rule = (request: Request) => Decision | Promise<Decision>;

export const ALLOW: Decision = { allowed: true };

export function forbid(message: string): Decision {
  return { allowed: false, reason: 'Forbidden', message };
}

const LONGEST_WARNING = 120;

/** Cut to the length that the API server asks warnings to keep. */
export function shortWarning(text: string): string {
  return text.length > LONGEST_WARNING ? `${text.slice(0, LONGEST_WARNING - 3)}...` : text;
}

/** The body cannot be read as an AdmissionReview. With a uid, it can still be answered. */
export class MalformedReview extends Error {
  constructor(
    message: string,
    readonly uid?: string,
  ) {
    super(message);
  }
}

/** A real review nests about 20 deep. Code that recurses over a much deeper one could overflow the stack. */
const MOST_DEPTH = 100;
const QUOTE = 0x22;
const [BACKSLASH, OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = Buffer.from('\\{}[]');

/** Where the string that opens at `start` closes. Most of a large review is strings, and indexOf crosses them fast. */
function endOfString(json: Buffer, start: number): number {
  for (let at = json.indexOf(QUOTE, start + 1); at >= 0; at = json.indexOf(QUOTE, at + 1)) {
    let backslashes = 0;
    while (json[at - backslashes - 1] === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return json.length;
}

/** Looks at the bytes, because parsing 20 MiB of brackets would itself take hundreds of MiB. */
function nestsTooDeep(json: Buffer): boolean {
  let depth = 0;
  for (let at = 0; at < json.length && depth <= MOST_DEPTH; at++) {
    const byte = json[at];
    if (byte === QUOTE) at = endOfString(json, at);
    else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) depth++;
    else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) depth--;
  }
  return depth > MOST_DEPTH;
}

/** The API server writes the uid first. */
function leadingUid(json: Buffer): string | undefined {
  return /"request":\{"uid":"([-\w]+)"/.exec(json.toString('utf8', 0, 256))?.[1];
}

const isReview = new Ajv({ allowUnionTypes: true }).compile<{ request: Request }>(Type.Object({ request: Request }));

export function parseReview(body: Buffer): Request {
  if (nestsTooDeep(body)) {
    // Any user can cause this, by way of managedFields. An HTTP error would let them past the copy guard.
    throw new MalformedReview(`the body nests more than ${MOST_DEPTH} levels deep`, leadingUid(body));
  }
  let review: unknown;
  try {
    review = JSON.parse(body.toString());
  } catch {
    // The parser's message would quote the body, which may hold a Secret.
    throw new MalformedReview('the body is not complete, valid JSON');
  }
  if (isReview(review)) return review.request;
  const { instancePath = '', message } = isReview.errors?.[0] ?? {};
  throw new MalformedReview(`the body is not an AdmissionReview: ${instancePath.slice(0, 100) || 'it'} ${message}`);
}

export function answer(uid: string, decision: Decision): object {
  const verdict = decision.allowed
    ? {
        warnings: decision.warnings,
        ...(decision.patch && {
          patchType: 'JSONPatch',
          patch: Buffer.from(JSON.stringify(decision.patch)).toString('base64'),
        }),
      }
    : {
        // Given the reason Invalid without details, kubectl would print the message less plainly.
        status: { code: decision.reason === 'Invalid' ? 400 : 403, message: decision.message },
      };
  return {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    response: { uid, allowed: decision.allowed, ...verdict },
  };
}
