// What may be repeated of a refused write. A refusal can quote a Secret in any encoding, or in part, so nothing is searched for
// and blanked. Only texts that are known to hold no data get through.
import { ApiError } from './api-error.ts';

/** The API server's own wordings, from their start, for rights, quota, a terminating namespace, a stale version and overload. */
const WITHOUT_DATA = [
  /^\w+( "[^"]+")? is forbidden: (User "[^"]*" cannot |exceeded quota: |status unknown for quota: |unable to create new content in namespace |cannot set (blockOwnerDeletion|an ownerRef))/,
  /^\w+ "[^"]+" (not found|already exists)$/,
  /^Operation cannot be fulfilled on \w+ "[^"]+": /i,
  /^(Unauthorized$|Too many requests|Timeout: |etcdserver: |the API server answered \d+$)/,
  /^admission webhook "copies\.propagator\.platform\.dev" denied the request: /,
];

/** How the API server introduces words that are not its own. */
const WHO = [
  /^admission webhook "[-\w.]+" denied the request/,
  /^Internal error occurred: failed calling webhook "[-\w.]+"/,
  /^\w+ "[^"]+" is forbidden: ValidatingAdmissionPolicy '[-\w.]+'( with binding '[-\w.]+')? denied request/,
];

/** A path that ends in a data key names the key, which is no secret. */
const FIELD = /^(type|immutable|data(\[[-\w.]+\])?|metadata\.\w+(\[[-\w./]+\])?)$/;
const WITHHELD = 'the reason is withheld, since it may quote the Secret';

function aboutSecret({ code, message, fields }: ApiError): string {
  if (WITHOUT_DATA.some((wording) => wording.test(message))) return message;
  const who = WHO.map((wording) => wording.exec(message)?.[0]).find(Boolean);
  // Another webhook makes up its own paths, and could put a value into one.
  const paths = [...new Set(fields)].filter((path) => FIELD.test(path) && !(who && path.includes('[')));
  const at = paths.length > 0 ? `, at ${paths.slice(0, 3).join(', ')}` : '';
  return `${who ?? (code === 422 ? 'the API server finds the Secret invalid' : `the request was refused with ${code}`)}${at}; ${WITHHELD}`;
}

export function withoutData(error: ApiError, kind: string): ApiError {
  // A ConfigMap's checksum is plain, and one that was built from a Secret would let a reader test guesses.
  const message = kind === 'Secret' ? aboutSecret(error) : error.message.replaceAll(/\b[0-9a-f]{64}\b/g, '[redacted]');
  return Object.assign(new ApiError(error.code, error.reason, message), { retryAfterMs: error.retryAfterMs });
}
