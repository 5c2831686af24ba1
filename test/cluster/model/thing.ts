// The model's picture of a Secret or ConfigMap, and how a real object is held against it.
import { isDeepStrictEqual } from 'node:util';
import { P } from '../../support/objects.ts';
import { holdOf } from './hold.ts';
import { valuesOf } from './values.ts';

export type Data = Record<string, string>;

/** `Kind/namespace/name`, of an object or of a CR. */
export type Address = string;

/** Without the markers. */
export interface Metadata {
  labels: Data;
  annotations: Data;
}

export interface Thing extends Metadata {
  data: Data;
  type?: string;
  immutable?: boolean;
  shareWith?: string;
  /** The uid in its controller ownerReference. */
  controller?: string;
  owner?: Address;
  /** `namespace/name`, as the markers give it. */
  source?: string;
  /** A marker that somebody has removed. */
  lost?: 'managed' | 'owner' | 'checksum';
  releasedFrom?: Address;
  hold?: string;

  // What the product must remember, in whatever form it likes.
  written?: { type?: string; data: Data };
  merged?: boolean;
  joined?: boolean;
  ourLabels?: string[];
  ourAnnotations?: string[];
  saved?: Pick<Thing, 'data' | 'type' | 'immutable'>;
}

export const SSH_AUTH = 'kubernetes.io/ssh-auth';
export const SSH_KEY = 'ssh-privatekey';

export const addressOf = ({ kind, metadata }: any): Address => `${kind}/${metadata.namespace}/${metadata.name}`;

export function partsOf(address: Address) {
  const [kind, namespace, name] = address.split('/');
  return { kind, namespace, name };
}

export const filterKeys = (data: Data = {}, keep: (key: string) => boolean) =>
  Object.fromEntries(Object.entries(data).filter(([key]) => keep(key)));

/** JSON that is the same for equal values. */
export const canonical = (value: unknown) =>
  JSON.stringify(value, (_, each) =>
    each?.constructor === Object ? Object.fromEntries(Object.entries(each).sort(([a], [b]) => (a < b ? -1 : 1))) : each,
  ) ?? 'nothing';

export const isLegal = (thing?: Thing) => thing?.type !== SSH_AUTH || SSH_KEY in thing.data;

export const ourData = ({ data, merged, written }: Thing) =>
  merged ? filterKeys(data, (key) => key in written!.data) : data;

export const theirData = ({ data, merged, written }: Thing) =>
  merged ? filterKeys(data, (key) => !(key in written!.data)) : {};

export const isUnedited = (thing: Thing) => isDeepStrictEqual(ourData(thing), thing.written?.data);

const SHARED = 'sharedresource.platform.dev/';
const PROPAGATED = 'configpropagator.platform.example.com/';

const isForeign = (key: string) => ![P, SHARED, PROPAGATED].some((prefix) => key.startsWith(prefix));

export const isMarker = (key: string) => !isForeign(key) && key !== `${P}share-with`;

/** What can be seen of a thing from outside. */
export function looksOf(thing?: Thing) {
  if (!thing) return undefined;
  const { data, type, immutable, shareWith, controller, owner, source, lost, releasedFrom, written } = thing;
  const brand = owner && { SharedResource: SHARED, ConfigPropagation: PROPAGATED }[partsOf(owner).kind];
  return {
    data,
    type,
    immutable,
    labels: thing.labels,
    annotations: thing.annotations,
    shareWith,
    controller,
    source,
    releasedFrom,
    hold: thing.hold,
    managed: owner && lost !== 'managed' ? 'true' : undefined,
    owner: lost === 'owner' ? undefined : owner,
    checksum: written !== undefined && lost !== 'checksum',
    brand: written && brand,
    marked: owner !== undefined || releasedFrom !== undefined,
  };
}

export function looksOfReal(object: any) {
  if (!object) return undefined;
  const { labels = {}, annotations = {}, ownerReferences = [] } = object.metadata;
  return {
    data: valuesOf(object),
    type: object.type,
    immutable: object.immutable,
    labels: filterKeys(labels, isForeign),
    annotations: filterKeys(annotations, isForeign),
    shareWith: annotations[`${P}share-with`],
    controller: ownerReferences.find(({ controller }) => controller)?.uid,
    source: annotations[`${P}source`],
    releasedFrom: annotations[`${P}released-from`],
    hold: holdOf(annotations[`${P}hold`]),
    managed: labels[`${P}managed`],
    owner: annotations[`${P}owner`],
    checksum: /^[0-9a-f]{64}$/.test(annotations[`${P}checksum`]),
    brand: brandOf(labels, annotations),
    marked: Object.keys({ ...labels, ...annotations }).some(isMarker),
  };
}

/** The prefix of a kind's own markers, if they are there and agree with the common ones. */
function brandOf(labels: Data, annotations: Data) {
  const source = annotations[`${P}source`];
  if (annotations[`${SHARED}managed-by`] === 'sharedresource-operator') {
    const named = `${annotations[`${SHARED}source-namespace`]}/${annotations[`${SHARED}source-name`]}`;
    return named === source && !labels[`${PROPAGATED}managed`] ? SHARED : 'inconsistent';
  }
  if (labels[`${PROPAGATED}managed`] !== 'true') return undefined;
  return annotations[`${PROPAGATED}source`] === source ? PROPAGATED : 'inconsistent';
}
