// The installation's one secret key. Whatever names a Secret's content outside its data is keyed with it, since a plain digest
// would let a reader of metadata test guesses. All that it makes is stored, so each method is a format.
import { createHmac, type Hmac } from 'node:crypto';
import type { DataObject } from '../../shared/kube/objects.ts';

const FEWEST_BYTES = 16;

export class RevisionKey {
  /** Tells what was made with this key from what was made with a lost one. */
  readonly id: string;

  constructor(private readonly bytes: Buffer) {
    this.id = this.sign('id').slice(0, 8);
  }

  /** Undefined if the Secret holds no usable key. */
  static in({ data }: DataObject): RevisionKey | undefined {
    const bytes = Buffer.from(data?.key ?? '', 'base64');
    return bytes.length < FEWEST_BYTES ? undefined : new RevisionKey(bytes);
  }

  /** Names a content in a CR's status. With the CR's uid mixed in, a tenant cannot test guesses through a CR of its own. */
  fingerprint(uid: string, checksum: string): string {
    return this.hmac(`${uid}/${checksum}`).digest('base64url').slice(0, 22);
  }

  /** No CR has this word for a uid, so a signature is never a fingerprint. */
  sign(text: string): string {
    return this.fingerprint('signature', text);
  }

  /** Names a content on a Secret. The owner is a key and not a uid, so that the checksum still fits after a restore. */
  checksum(owner: string, plain: string): string {
    return this.hmac(JSON.stringify([owner, plain])).digest('hex');
  }

  private hmac(text: string): Hmac {
    return createHmac('sha256', this.bytes).update(text);
  }
}
