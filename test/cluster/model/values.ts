// The model has one map of keys for each object. A value that a ConfigMap has in binaryData says so by a prefix.
import { isUtf8 } from 'node:buffer';
import { dataOf, secretData } from '../../support/objects.ts';

const BINARY = 'binary:';

const isBinary = (value: string) => value.startsWith(BINARY);
const bytesOf = (value: string) =>
  isBinary(value) ? Buffer.from(value.slice(BINARY.length), 'base64') : Buffer.from(value);

export const binary = (base64: string) => BINARY + base64;

export const sameBytes = (one: string, other: string) => bytesOf(one).equals(bytesOf(other));

/** The same bytes in the other field, if they are legal there. */
export function moved(value: string) {
  const bytes = bytesOf(value);
  if (!isBinary(value)) return binary(bytes.toString('base64'));
  return isUtf8(bytes) ? bytes.toString() : value;
}

/** The same spelling in the other field, and so other bytes, if it is legal there. */
export function respelled(value: string) {
  if (isBinary(value)) return value.slice(BINARY.length);
  return Buffer.from(value, 'base64').toString('base64') === value ? binary(value) : value;
}

export function valuesOf(object: any) {
  const binaries = Object.entries<string>(object.binaryData ?? {}).map(([key, base64]) => [key, binary(base64)]);
  return { ...dataOf(object), ...Object.fromEntries(binaries) };
}

/** The fields of a real object that has these values. */
export function fieldsFor(kind: string, values: Record<string, string>) {
  if (kind === 'Secret') return { data: secretData(values) };
  const fields = { data: {}, binaryData: {} };
  for (const [key, value] of Object.entries(values)) {
    if (isBinary(value)) fields.binaryData[key] = value.slice(BINARY.length);
    else fields.data[key] = value;
  }
  return fields;
}
