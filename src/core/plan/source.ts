import { describe } from '../../shared/api/address.ts';
import { mayRead, needsConsent } from '../../shared/api/consent.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { isCopy, SHARE_WITH, SOURCE } from '../../shared/api/markers.ts';
import { quote } from '../../shared/api/names.ts';
import type { Metadata } from '../../shared/kube/objects.ts';
import type { Policy } from '../../shared/settings.ts';
import type { Document } from '../content/document.ts';
import { Payload } from '../content/payload.ts';
import { SERVICE_ACCOUNT_TOKEN } from '../content/secret-types.ts';
import { type Inherited, NOTHING_INHERITED } from './copy-metadata.ts';
import type { Explanation } from './verdict.ts';
import type { ClusterView } from './view.ts';

/** What a CR has to serve, or why it has nothing. */
export type SourceContent = {
  /** Undefined when it could not be told. */
  found: boolean | undefined;
  /** How the search for the source ended. */
  lookup: Explanation;
  /** The source's resourceVersion, if it was found. */
  version: string | undefined;
  inherited: Inherited;
} & (
  | { payload: Payload; obstacle?: undefined; removesCopies?: undefined }
  | { payload?: undefined; obstacle: Explanation; removesCopies?: boolean }
);

export function unknownContent(obstacle: Explanation): SourceContent {
  return { found: undefined, lookup: obstacle, version: undefined, inherited: NOTHING_INHERITED, obstacle };
}

export function sourceNotAllowed({ source }: Intent): SourceContent {
  return unknownContent({
    reason: 'NamespaceNotAllowed',
    message: `the source's namespace, ${source.namespace}, is outside ALLOWED_NAMESPACES`,
  });
}

/** One message whether the source is missing or withholds consent, so that a tenant cannot probe for names. */
function sourceNotFound(intent: Intent, policy: Policy): Explanation {
  const { source, owner } = intent;
  const orWithheld = needsConsent(intent, source.namespace, policy)
    ? `, or does not list ${owner.namespace} in its annotation ${SHARE_WITH}`
    : '';
  return { reason: 'SourceNotFound', message: `${describe(source)} does not exist${orWithheld}` };
}

function originalOf({ annotations }: Metadata): string {
  const source = annotations?.[SOURCE] ?? '';
  return /^[-a-z0-9]{1,63}\/[-.a-z0-9]{1,253}$/.test(source) ? `its original, ${source},` : 'the original';
}

export function assessSource(
  intent: Intent,
  document: Document | undefined,
  { policy, cache }: Pick<ClusterView, 'policy' | 'cache'>,
): SourceContent {
  if (!document || !mayRead(intent, document.sharing, policy)) {
    // Switching REQUIRE_CONSENT on must not delete anything.
    const removesCopies = intent.onSourceMissing === 'delete' && (!document || intent.authorization === 'consent');
    const obstacle = sourceNotFound(intent, policy);
    return {
      found: false,
      lookup: obstacle,
      version: undefined,
      inherited: NOTHING_INHERITED,
      obstacle,
      removesCopies,
    };
  }
  const { metadata, content } = document;
  const lookup = { reason: 'SourceFound', message: `${describe(intent.source)} exists` };
  const found = {
    found: true,
    lookup,
    version: metadata.resourceVersion,
    inherited: cache.inheritedFrom(intent, metadata),
  };
  const refuse = (reason: string, why: string): SourceContent => ({
    ...found,
    obstacle: { reason, message: `${describe(intent.source)} ${why}` },
  });

  if (isCopy(metadata))
    return refuse('SourceIsCopy', `is itself a managed copy; use ${originalOf(metadata)} as the source`);
  if (content.type === SERVICE_ACCOUNT_TOKEN) {
    return refuse('UnsupportedSource', 'is a service-account token, which is valid only beside its service account');
  }
  const payload = document.project(intent.projection);
  if (payload instanceof Payload) return { ...found, payload };
  return refuse(
    'KeyCollision',
    `has a key ${quote(payload.collidesAt)}, and renameKeys gives that name to another; rename or exclude one`,
  );
}

/** Serves a stored revision instead. Where the source must consent, history is no way around its refusal. */
export function storedContent(
  intent: Intent,
  source: SourceContent,
  stored: Payload | 'missing' | 'other-source',
  policy: Policy,
): SourceContent {
  if (!source.found && (source.found === undefined || needsConsent(intent, intent.source.namespace, policy)))
    return source;
  const { found, lookup, version, inherited } = source;
  if (stored instanceof Payload) return { found, lookup, version, inherited, payload: stored };
  const why = stored === 'missing' ? 'is not stored' : 'came from another source';
  const message = `revision ${intent.pinnedRevision} ${why}; pin one from status.rollout.history, or remove spec.pinnedRevision`;
  return { found, lookup, version, inherited, obstacle: { reason: 'RevisionMissing', message } };
}
