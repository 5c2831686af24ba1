// What is drawn for a history: how harm shows in it, which controls its CR uses, and its strategies and apps.
import type { Dice } from './dice.ts';
import { WINDOWS } from './referee/controls.ts';
import type { Shape, Use } from './world/app.ts';
import type { Harm } from './world/harm.ts';

export const RINGS = ['canary', 'early', 'none'];
const WAVES = [[], [], ['canary'], ['canary'], ['canary', 'early'], ['early']];

const ALL_KEYS: Use[][] = [[{ by: 'envFrom' }], [{ by: 'volume' }]];
const USES: Use[][] = [
  ...ALL_KEYS,
  [{ by: 'env', keys: ['v'] }],
  [{ by: 'env', keys: ['v', 'ca'] }],
  [{ by: 'env', keys: ['w'] }],
  [{ by: 'subPath', keys: ['v'] }],
  [{ by: 'volume', keys: ['v', 'ca'] }],
  [
    { by: 'volume', keys: ['w'] },
    { by: 'env', keys: ['v'] },
  ],
];

/** These are restarted, and do well on good content. */
const SOUND: Partial<Shape>[] = [
  {},
  {},
  {},
  { replicas: 2 },
  { replicas: 2, isSlow: true },
  { replicas: 2, short: 1 },
  { update: 'Recreate' },
  { kind: 'StatefulSet', replicas: 2 },
  { kind: 'StatefulSet', replicas: 2, partition: 1 },
];
/** These prove nothing, and must not make good content fail either. */
const MUTE: Partial<Shape>[] = [
  { kind: 'CronJob' },
  { kind: 'Pod' },
  { kind: 'ReplicaSet' },
  { kind: 'StatefulSet', update: 'OnDelete' },
  { kind: 'StatefulSet', partition: 1 },
  { isPaused: true },
  { isScaledToZero: true },
  { isBroken: true },
  { restart: 'never' },
];
/** These may need a person: to stop the restarts, or to delete a pod that a harmful value has left stuck. */
const AWKWARD: Partial<Shape>[] = [
  { revertsAfterMs: 500 },
  { revertsAfterMs: 1500 },
  { kind: 'StatefulSet', isOrdered: true },
  { restart: 'false' },
  { restart: 'false' },
  { restart: 'false', replicas: 2 },
];

export function outputOf(retainSeconds: number) {
  const bundle = { key: 'ca', certificates: { from: ['roots'], retainSeconds } };
  return { kind: 'ConfigMap', name: 'app', from: ['main'], data: [bundle] };
}

export class Setting {
  /** Only the source is edited, and the canary has sound consumers of every key. */
  readonly isUndisturbed: boolean;
  readonly retains: boolean;
  private readonly uses: Record<string, boolean>;
  private readonly bakeSeconds: number | undefined;

  constructor(
    private readonly dice: Dice,
    private readonly harm: Harm,
  ) {
    this.isUndisturbed = dice.chance(20);
    this.retains = !this.isUndisturbed && dice.chance(4);
    const isSteered = dice.chance(50);
    const maybe = () => isSteered && dice.chance(35);
    this.uses = { approvals: maybe(), windows: maybe(), settling: maybe(), checks: maybe(), tolerance: maybe() };
    this.uses.restarts = this.isUndisturbed || dice.chance(92);

    harm.symptom = dice.pick(['unready', 'unready', 'unready', 'dies', 'dies', 'errors'] as const);
    harm.flaps = dice.chance(50);
    harm.needsCopy = true;
    harm.neededKey = dice.maybe(50, 'v');
    // Harm shows within the bake time, even if that is reckoned from a timestamp that is rounded down.
    this.bakeSeconds = harm.symptom === 'unready' ? dice.pick([0, 1, 2]) : 3;
    if (harm.symptom !== 'errors' && dice.chance(2)) [this.bakeSeconds, harm.diesAfterMs] = [undefined, 6000];
  }

  /** All of the first spec but its strategy. */
  spec() {
    const { dice } = this;
    const sources = [
      { as: 'main', kind: 'ConfigMap', name: 'app' },
      { as: 'roots', kind: 'ConfigMap', name: 'roots' },
    ];
    return {
      targets: undefined,
      namespaceSelector: { matchLabels: { member: 'true' } },
      authorization: !this.isUndisturbed && dice.chance(20) ? 'consent' : 'author',
      deletionPolicy: dice.pick(['delete', 'orphan']),
      onSourceMissing: dice.pick(['keep', 'keep', 'delete']),
      conflictPolicy: 'overwrite',
      revisionHistoryLimit: 3,
      ...(this.uses.checks && { contentChecks: [{ key: 'oth*', is: 'nonEmpty' }] }),
      ...(this.retains && { source: undefined, sources, output: outputOf(4) }),
    };
  }

  strategy() {
    const { dice, uses, bakeSeconds } = this;
    const waves = dice.pick(WAVES).map((name) => ({
      name,
      namespaceSelector: { matchLabels: { ring: name } },
      pauseSeconds: dice.pick([0, 0, 4]),
      ...(uses.approvals && name === 'early' && { requireApproval: true }),
    }));
    return {
      type: dice.pick(['rolling', 'rolling', 'rolling', 'rolling', 'immediate']),
      batchSize: dice.pick([1, 1, 2]),
      intervalSeconds: dice.pick([0, 0, 2]),
      waves,
      restartWorkloads: uses.restarts,
      ...(uses.settling && { settleSeconds: 2 }),
      ...(uses.windows && { windows: WINDOWS }),
      healthGate: {
        timeoutSeconds: dice.pick([3, 4]),
        onFailure: dice.pick(['rollback', 'halt']),
        ...(bakeSeconds !== undefined && { bakeSeconds }),
        ...(this.harm.symptom === 'errors' && { metrics: [{ name: 'errors', max: 0.5 }] }),
        ...(uses.tolerance && { maxFailedNamespaces: 1 }),
      },
    };
  }

  soundApp() {
    return this.app(SOUND, ALL_KEYS);
  }

  anyApp() {
    const { dice } = this;
    if (!this.uses.restarts && dice.chance(60)) return this.app([{ restart: 'false' }], USES);
    return this.app(dice.pick([SOUND, SOUND, SOUND, MUTE, this.isUndisturbed ? MUTE : AWKWARD]), USES);
  }

  private app(traits: Partial<Shape>[], uses: Use[][]): Shape {
    return { kind: 'Deployment', replicas: 1, uses: this.dice.pick(uses), ...this.dice.pick(traits) };
  }
}
