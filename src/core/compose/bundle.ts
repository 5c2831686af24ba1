// Trust bundles. Each certificate is written anew from what OpenSSL has parsed, so nothing else in a file can come along.
import { hash, X509Certificate } from 'node:crypto';
import { describe } from '../../shared/api/address.ts';
import { compareText, quote } from '../../shared/api/names.ts';
import { type Bundle, sourceId } from '../../shared/api/sources.ts';
import type { Steps } from '../../shared/api/steps.ts';
import { trustStore } from './pkcs12.ts';
import { CannotCompose, type OutputSize } from './problem.ts';
import { keyNotFound, type ReadObject, valueIn } from './read.ts';

/** A certificate in one bundle. */
export interface Bundled {
  /** The bundle's key in the copy. */
  key: string;
  /** SHA-256, in hex. */
  fingerprint: string;
  der: Buffer;
  /** The id of the source that it came from, and the key of the object. */
  source: string;
  object: string;
}

const [BEGIN, END] = ['-----BEGIN CERTIFICATE-----', '-----END CERTIFICATE-----'];
/**
 * A block begins a line, or follows another's end or a byte order mark where files were joined. One that is commented out
 * must not be trusted, and a base64 decoder would skip the comment signs.
 */
const BLOCK_START = new RegExp(`(?:^|(?<=-----)|\\xEF\\xBB\\xBF)[ \\t]*${BEGIN}`, 'm');
const DER_SEQUENCE = 0x30;

function parse(der: Buffer): Buffer | undefined {
  try {
    return der[0] === DER_SEQUENCE ? new X509Certificate(der).raw : undefined;
  } catch {
    return undefined;
  }
}

/** Undefined stands for a block that is not a certificate. Line ends, indentation and whatever lies between do not matter. */
function* certificatesIn(value: Buffer): Iterable<Buffer | undefined> {
  const [, ...blocks] = value.toString('latin1').split(BLOCK_START);
  // A file from Windows is often one certificate in DER.
  const whole = blocks.length === 0 ? parse(value) : undefined;
  if (whole) yield whole;
  for (const block of blocks) {
    const end = block.indexOf(END);
    yield end < 0 ? undefined : parse(Buffer.from(block.slice(0, end), 'base64'));
  }
}

/** The certificates that the sources have now, each once. */
export function* collect(
  key: string,
  path: string,
  { from }: Bundle,
  objects: readonly ReadObject[],
  size: OutputSize,
): Steps<Bundled[]> {
  const found = new Map<string, Bundled>();
  let bytes = 0;
  for (const reference of from) {
    for (const object of objects.filter(({ source }) => source.as === reference.alias)) {
      const where = describe(object.place);
      let hasAny = false;
      for (const name of reference.key === undefined ? object.document.content.entries.keys() : [reference.key]) {
        const value = valueIn(object, name);
        if (!value) throw keyNotFound(where, name, path);
        for (const der of certificatesIn(value)) {
          if (!der)
            throw new CannotCompose('InvalidContent', `${where} has a damaged certificate in ${quote(name)}; mend it`);
          const fingerprint = hash('sha256', der, 'hex');
          hasAny = true;
          if (!found.has(fingerprint)) {
            found.set(fingerprint, {
              key,
              fingerprint,
              der,
              source: sourceId(object.source),
              object: object.place.key,
            });
            bytes += der.length;
            size.expectRoomFor(bytes);
          }
          yield;
        }
        yield;
      }
      if (!hasAny)
        throw new CannotCompose('InvalidContent', `${where} has no certificate for ${path}; add one, or leave it out`);
    }
  }
  if (found.size === 0)
    throw new CannotCompose(
      'InvalidContent',
      `none of the sources of ${path} exists, and an empty bundle trusts nobody; create one of them`,
    );
  return [...found.values()];
}

function asPem({ der }: Bundled): string {
  return `${BEGIN}\n${der.toString('base64').replaceAll(/.{1,64}/g, '$&\n')}${END}\n`;
}

/** In the order of their fingerprints, so that it does not depend on where each came from. */
export function encodeBundle(certificates: readonly Bundled[], { format, password }: Bundle): Buffer {
  const inOrder = certificates.toSorted((a, b) => compareText(a.fingerprint, b.fingerprint));
  return format === 'pkcs12' ? trustStore(inOrder, password) : Buffer.from(inOrder.map(asPem).join(''));
}
