// What a CR serves, from its source or its history. The syncer reads through its cache, the command line as its user.

import { Payload } from '../../core/content/payload.ts';
import { decodeRevision, revisionAddress } from '../../core/content/revision.ts';
import {
  assessSource,
  type Document,
  type SourceContent,
  sourceNotAllowed,
  storedContent,
} from '../../core/plan/source.ts';
import type { Explanation } from '../../core/plan/verdict.ts';
import type { Address } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import type { Rollout } from '../../shared/api/status.ts';
import { isAllowed } from '../../shared/api/targets.ts';
import type { Policy } from '../../shared/settings.ts';
import { hasFailed, isOnTrial } from '../rollout/standing.ts';

export interface Reader {
  policy: Policy;
  /** Rejects when it cannot tell whether the object exists. */
  readDocument(address: Address): Promise<Document | undefined>;
}

async function readRevision(
  reader: Reader,
  intent: Intent,
  revision: number,
): Promise<ReturnType<typeof decodeRevision>> {
  return decodeRevision(
    await reader.readDocument(revisionAddress(reader.policy.productNamespace, intent.owner, revision)),
    intent,
  );
}

export async function readSupply(reader: Reader, intent: Intent, rollout: Rollout | undefined): Promise<SourceContent> {
  const { policy } = reader;
  if (!isAllowed(intent.source.namespace, policy)) return sourceNotAllowed(intent);
  const own = assessSource(intent, await reader.readDocument(intent.source), policy);
  const stored = async (revision: number): Promise<SourceContent> =>
    storedContent(intent, own, await readRevision(reader, intent, revision), policy);
  if (intent.pinnedRevision !== undefined) return stored(intent.pinnedRevision);
  // A source that goes missing in the middle of a trial must not leave the canary without a verdict or a rollback.
  if (!rollout || !isOnTrial(rollout, { intent }) || own.found !== false || own.removesCopies) return own;
  const standIn = await stored(rollout.revision);
  return standIn.payload ? standIn : own;
}

/** What a rollout stands on, besides its own revision. */
export interface Footing {
  /** The stable revision, while another is on trial or has failed. */
  stable?: Payload | undefined;
  /** Stops batches. */
  hindrance?: Explanation | undefined;
}

const NO_RIGHTS: Explanation = {
  reason: 'WorkloadRightsMissing',
  message:
    'spec.strategy.restartWorkloads needs the chart value workloadRestarts, which is off; nothing rolls out until then',
};

function stableIsMissing({ stableRevision }: Rollout): Explanation {
  const remedy = 'restore the source, or set spec.strategy.healthGate.onFailure to halt';
  return {
    reason: 'RevisionMissing',
    message: `the stable revision, ${stableRevision}, is not stored, so there is nothing to roll back to; ${remedy}`,
  };
}

/** Under a gate, nothing rolls out that could not be rolled back. */
export async function readFooting(
  reader: Reader,
  intent: Intent,
  rollout: Rollout | undefined,
  { payload, found, lookup }: SourceContent,
): Promise<Footing> {
  if (!rollout || !payload) return {};
  const { gate, restartWorkloads } = intent.strategy;
  const { stableRevision } = rollout;
  const needsStable = stableRevision !== undefined && (isOnTrial(rollout, { intent }) || hasFailed(rollout));
  const stored = needsStable ? await readRevision(reader, intent, stableRevision) : undefined;
  // When only the key filter has narrowed, the stable revision as it may be served is the one on trial.
  const stable = stored instanceof Payload && stored.checksum !== payload.checksum ? stored : undefined;

  if (!found && intent.pinnedRevision === undefined) return { stable, hindrance: lookup };
  if (restartWorkloads && !reader.policy.workloadRestarts) return { stable, hindrance: NO_RIGHTS };
  return {
    stable,
    hindrance: stored === 'missing' && gate?.onFailure === 'rollback' ? stableIsMissing(rollout) : undefined,
  };
}
