// A source that is replaced by one of another name, as kustomize does with its hash suffix. A rollback may then give a copy
// the former source's content, but only a copy that had it: the CR's present author may never have had the right to read it.
import { parseKey } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { HAD_STABLE } from '../../shared/api/markers.ts';
import { Document } from '../content/document.ts';
import { Payload } from '../content/payload.ts';
import { decodeRevision, layoutOn } from '../content/revision.ts';
import type { Observed } from '../observed.ts';
import { withAnnotations } from '../plan/marks.ts';
import { isPresent } from '../plan/observed.ts';
import type { Place, Write } from '../plan/verdict.ts';

export class FormerSource {
  private constructor(
    readonly payload: Payload,
    /** As it was served. Through today's key filter it could be empty, and then any object would hold it. */
    private readonly served: Payload,
    private readonly revision: number,
    private readonly intent: Intent,
    private readonly observed: Observed,
  ) {}

  /** Undefined unless the revision is stored, and came from another object of the source's kind and namespace. */
  static of(revision: number, intent: Intent, observed: Observed): FormerSource | undefined {
    const document = observed.revisions.get(revision);
    if (!(document instanceof Document)) return undefined;
    const { source, projection } = intent;
    // Only a SharedResource can name its copies. Its source is beside it, so there is no consent that could be withdrawn.
    if (source.namespace !== intent.owner.namespace) return undefined;
    const name = parseKey(layoutOn(document.metadata)?.source ?? '')?.name ?? '';
    const [payload, served] = [projection, { include: undefined, exclude: [], renames: [] }].map((each) =>
      decodeRevision(document, { source: { ...source, name }, projection: each }),
    );
    return payload instanceof Payload && served instanceof Payload
      ? new FormerSource(payload, served, revision, intent, observed)
      : undefined;
  }

  /** By its data or, once that is overwritten, by a signature: anyone can create an object with our markers. */
  wasAt(place: Place): boolean {
    const copy = this.observed.view.objectAt(place.key);
    if (!isPresent(copy)) return false;
    const proof = copy.metadata.annotations?.[HAD_STABLE];
    return copy.keys.holds(this.served) || (proof !== undefined && proof === this.proofFor(place));
  }

  withProof(write: Write): Write {
    const proof = this.wasAt(write.place) ? this.proofFor(write.place) : undefined;
    return proof === undefined ? write : { ...write, marks: withAnnotations(write.marks, { [HAD_STABLE]: proof }) };
  }

  private proofFor({ key }: Place): string | undefined {
    return this.observed.view.sign?.(JSON.stringify([HAD_STABLE, this.intent.owner.uid, this.revision, key]));
  }
}
