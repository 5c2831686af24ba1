import {
  type Displaced,
  decodeDisplaced,
  displacedTo,
  encodeDisplaced,
  leftKeysMarker,
  leftKeysOn,
  type Place,
  type RevisionKey,
} from '../../core/index.ts';
import { DISPLACED_IMMUTABLE } from '../../shared/api/markers.ts';
import { asReason } from '../../shared/api/reasons.ts';
import { ApiError, tolerate } from '../../shared/kube/api-error.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import type { DataObject, Labels, Metadata } from '../../shared/kube/objects.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import { Refusal } from '../requests.ts';

export interface Saved extends Displaced {
  metadata: Metadata;
}

/** Reads and writes the objects that hold what copies have overwritten. */
export class DisplacedStore {
  constructor(
    private readonly client: KubeClient,
    private readonly key: RevisionKey,
  ) {}

  /** Undefined unless the object that the copy's markers name exists, and is as it was saved. */
  async read(copy: Place, markers: Labels | undefined): Promise<Saved | undefined> {
    const name = displacedTo({ annotations: markers });
    const object =
      name && (await this.client.get<DataObject>(RESOURCES[copy.kind], { namespace: copy.namespace, name }));
    const content = object && decodeDisplaced(copy, markers, object, this.key);
    return content
      ? {
          ...content,
          metadata: object.metadata,
          writers: leftKeysOn(object.metadata),
          immutable: object.metadata.annotations?.[DISPLACED_IMMUTABLE] === 'true',
        }
      : undefined;
  }

  /** Resolves to the markers for the copy, once the data is known to be stored. */
  async save(copy: Place, owner: string, displaced: Displaced): Promise<Labels> {
    const more = {
      ...leftKeysMarker(displaced.writers),
      ...(displaced.immutable && { [DISPLACED_IMMUTABLE]: 'true' }),
    };
    const { object, markers } = encodeDisplaced(copy, owner, displaced, this.key, more);
    const preface = 'its own data cannot be saved, so it is not overwritten';
    try {
      await this.client.create(RESOURCES[copy.kind], copy.namespace, object, { metadataOnly: true });
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.code !== 409) throw new Refusal(asReason(error.reason), `${preface}: ${error.message}`);
      if (!(await this.read(copy, markers)))
        throw new Refusal(
          asReason(error.reason),
          `${preface}: ${object.metadata.name} exists, and holds something else`,
        );
    }
    return markers;
  }

  async discard({ kind }: Place, { metadata }: Saved): Promise<void> {
    await this.client.delete(RESOURCES[kind], metadata).catch(tolerate(404));
  }
}
