// Another admission webhook's refusal may quote the Secret that it refused, as it was sent or as it is stored.
import { isRecord } from '../api/schema.ts';
import { LAST_APPLIED } from './objects.ts';

const BLANK = '[redacted]';
/** Shorter texts turn up in ordinary sentences, where a blank would itself give them away. */
const SHORTEST_BLANKED = 6;
/** How the API server introduces words that are not its own. */
const OTHERS_WORDS =
  /^.*?(?:admission webhook "[^"]*" denied the request|ValidatingAdmissionPolicy .*? denied request)/s;
const WITHHELD = 'its reason is withheld, since it may quote the Secret';

function textsIn(map: unknown): string[] {
  return Object.values(isRecord(map) ? map : {}).filter((value) => typeof value === 'string');
}

function parsed(json: unknown): unknown {
  try {
    return JSON.parse(String(json));
  } catch {
    return undefined;
  }
}

/** The object as kubectl last applied it, if its annotation can be read. */
export function lastAppliedIn(annotations: unknown): unknown {
  return isRecord(annotations) ? parsed(annotations[LAST_APPLIED]) : undefined;
}

/** kubectl's annotation holds the values that it last applied, which may be neither the old nor the new ones. */
function valuesOf(secret: unknown): Buffer[] {
  if (!isRecord(secret)) return [];
  const annotations = isRecord(secret.metadata) ? secret.metadata.annotations : undefined;
  return [
    ...textsIn(secret.data).map((value) => Buffer.from(value, 'base64')),
    ...textsIn(secret.stringData).map((value) => Buffer.from(value)),
    ...valuesOf(lastAppliedIn(annotations)),
  ];
}

/** The ways in which a program is likely to print a value, or one line of it. */
function formsOf(value: Buffer): string[] {
  const text = value.toString().trim();
  const asJson = JSON.stringify(text).slice(1, -1);
  const asGoJson = asJson.replaceAll(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
  const lines = text.split('\n').map((line) => line.trim());
  return [
    value.toString('base64'),
    text,
    asJson,
    asGoJson,
    ...lines.filter(({ length }) => length >= SHORTEST_BLANKED),
  ];
}

function hasWord(text: string, word: string): boolean {
  for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1))
    if (!/\w/.test(text.charAt(at - 1) + text.charAt(at + word.length))) return true;
  return false;
}

export function quotesOthers(message: string): boolean {
  return OTHERS_WORDS.test(message);
}

/** Keeps only who refused. */
export function withhold(message: string): string {
  return `${OTHERS_WORDS.exec(message)?.[0] ?? 'the request was refused'}; ${WITHHELD}`;
}

/** Takes out the values of these Secrets, and anything that looks like a checksum. */
export function redact(message: string, secrets: readonly unknown[]): string {
  const forms = [...new Set(secrets.flatMap(valuesOf).flatMap(formsOf))]
    .filter((form) => form !== '' && form.length <= message.length && message.includes(form))
    .sort((a, b) => b.length - a.length);
  const text = forms
    .filter(({ length }) => length >= SHORTEST_BLANKED)
    .reduce((rest, form) => rest.replaceAll(form, BLANK), message)
    .replaceAll(/\b[0-9a-f]{64}\b/g, BLANK);
  const ofOthers = quotesOthers(text) ? text.replace(OTHERS_WORDS, '') : '';
  return forms.some((form) => hasWord(ofOthers, form)) ? withhold(text) : text;
}
