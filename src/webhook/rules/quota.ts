// MAX_COPIES_PER_NAMESPACE at admission. The syncer enforces it too, for selectors that grow and CRs that come together.
import type { Intent } from '../../shared/api/intent.ts';
import { interpret } from '../../shared/api/interpret.ts';
import { type CustomResource, ownerOf } from '../../shared/api/kind.ts';
import { KINDS } from '../../shared/api/kinds/index.ts';
import { counted } from '../../shared/api/names.ts';
import type { Problem } from '../../shared/api/schema.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import type { Policy } from '../../shared/settings.ts';
import type { SpecChange } from './spec-change.ts';

/** The valid specs of the CRs in a namespace, but for those that are being deleted. */
export type ListSpecs = (namespace: string) => AsyncIterable<Intent> | Iterable<Intent>;

export function storedSpecs(client: KubeClient, policy: Policy): ListSpecs {
  return async function* (namespace) {
    for (const kind of KINDS) {
      for await (const object of client.list<CustomResource>(kind, { namespace })) {
        const meaning = interpret(kind, object.spec, ownerOf(kind, object), policy);
        if (meaning.valid && !object.metadata.deletionTimestamp) yield meaning.intent;
      }
    }
  };
}

/** An edit that asks for no more than before passes, so that a namespace which is over its limit can work its way down. */
export async function quotaProblems(
  { intent, previous }: SpecChange,
  most: number,
  listSpecs: ListSpecs,
  countCopies: (intent: Intent) => Promise<number>,
): Promise<Problem[]> {
  const { owner } = intent;
  const own = await countCopies(intent);
  if (own <= (previous ? await countCopies(previous) : 0)) return [];
  let ofOthers = 0;
  for await (const other of listSpecs(owner.namespace)) {
    if (other.owner.kind !== owner.kind || other.owner.name !== owner.name) ofOthers += await countCopies(other);
  }
  if (own + ofOthers <= most) return [];
  const asked = `asks for ${counted(own, 'copy', 'copies')}, and the other CRs in ${owner.namespace} for ${ofOthers}`;
  return [
    { path: 'spec', message: `${asked}; MAX_COPIES_PER_NAMESPACE allows ${most} together, so narrow one of them` },
  ];
}
