import type { Projection } from '../../shared/api/intent.ts';
import type { DataObject, Metadata } from '../../shared/kube/objects.ts';
import { type Content, contentOf } from './content.ts';
import { type Collision, type Payload, project } from './payload.ts';
import type { UnpackedRevision } from './revision.ts';

/** Each may hold a serialised MiB, and edits of a spec would otherwise pile up under an unchanging source. */
const MOST_PROJECTIONS = 8;

/** One version of a source or a stored revision, with its data. */
export class Document {
  /** If this is a stored revision, what it holds. Whoever first unpacks it leaves that here. */
  revision: UnpackedRevision | undefined;
  private readonly projections = new Map<string, Payload | Collision>();

  constructor(
    readonly metadata: Metadata,
    readonly content: Content,
  ) {}

  static of(object: DataObject): Document {
    return new Document(object.metadata, contentOf(object));
  }

  /** Remembers the result, so that a thousand mirrors of one source share one payload. */
  project(projection: Projection): Payload | Collision {
    const key = JSON.stringify(projection);
    const result = this.projections.get(key) ?? project(this.content, projection);
    if (this.projections.size > MOST_PROJECTIONS) this.projections.clear();
    this.projections.set(key, result);
    return result;
  }
}
