// The health gate of a rollout, for SharedResource and ConfigPropagation.
import Type, { type Static } from 'typebox';
import type { DataKind } from '../address.ts';
import type { HealthGate } from '../intent.ts';
import { closed, countOrPercentage, oneOf, type Problem, text } from '../schema.ts';
import { MOST_SECONDS } from './common.ts';

const DEFAULT_TIMEOUT_SECONDS = 300;

const Metric = closed("A metric of the platform's, and the bounds that it must keep in each namespace of a batch.", {
  name: text('metric-name', "One of the names in the installation's METRIC_QUERIES."),
  min: Type.Optional(Type.Number({ description: 'A lower value fails the gate.' })),
  max: Type.Optional(Type.Number({ description: 'A higher value fails the gate.' })),
});

export const HealthGateSpec = closed(
  'Keeps a changed value in the canary until pods have run it and stayed healthy, and holds back each batch until the last has passed. If nothing can prove the value, the CR stalls with NoEvidence.',
  {
    timeoutSeconds: Type.Optional(
      Type.Integer({
        minimum: 1,
        maximum: MOST_SECONDS,
        description:
          'How long a workload may go without one more pod becoming ready on the new value, or may take to recover from a relapse. The default is 300.',
      }),
    ),
    onFailure: Type.Optional(
      oneOf(
        ['rollback', 'halt'],
        'rollback returns every copy to the stable revision; halt only stops. The default is rollback for a ConfigMap, and halt for a Secret, whose old value may be revoked.',
      ),
    ),
    bakeSeconds: Type.Optional(
      Type.Integer({
        minimum: 0,
        maximum: MOST_SECONDS,
        description:
          'How long the pods on the new value must stay ready, which does not count towards the timeout. The default is 60 with metrics; otherwise 30 for a batch that proves a value, and 0 for later ones. For a workload that reloads, it starts KUBELET_SYNC_SECONDS after the write.',
      }),
    ),
    maxFailedNamespaces: Type.Optional(
      countOrPercentage(
        'So many namespaces, or such a percentage of the targets, may fail without stopping the rollout; never in the first wave, or before a workload has passed. A namespace that a revision broke counts until it recovers, whatever edits follow. The default is 0.',
      ),
    ),
    metrics: Type.Optional(Type.Array(Metric, { maxItems: 8, description: 'Judged through the bake time.' })),
  },
);
type HealthGateSpec = Static<typeof HealthGateSpec>;

export function* gateProblems({ metrics = [], bakeSeconds }: HealthGateSpec = {}): Iterable<Problem> {
  const at = 'spec.strategy.healthGate';
  if (metrics.length > 0 && bakeSeconds === 0)
    yield {
      path: `${at}.bakeSeconds`,
      message: 'metrics are judged through the bake time; use 1 or more, or remove it',
    };
  for (const [index, { min, max }] of metrics.entries()) {
    const path = `${at}.metrics[${index}]`;
    if (min === undefined && max === undefined) yield { path, message: 'has no bound; set min or max' };
    else if (min !== undefined && max !== undefined && min > max)
      yield { path, message: 'its min is above its max, so no value could pass; correct one' };
  }
}

/** `onFailure` and `bakeSeconds` are left out: their defaults follow other fields, which a later edit may change. */
export function gateWithDefaults(spec: HealthGateSpec): HealthGateSpec & Pick<HealthGate, 'timeoutSeconds'> {
  return { timeoutSeconds: DEFAULT_TIMEOUT_SECONDS, ...spec };
}

export function gateOf(spec: HealthGateSpec, source: DataKind): HealthGate {
  return { onFailure: source === 'Secret' ? 'halt' : 'rollback', ...gateWithDefaults(spec) };
}
