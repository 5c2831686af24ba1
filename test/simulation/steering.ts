// The optional controls of a rollout: which of them one history uses, and the promise that each makes.
import type { Random } from '../cluster/model/random.ts';
import type { Symptoms } from './cluster.ts';
import type { Simulation } from './simulation.ts';

const SETTLE_SECONDS = 2;
/** Longer than a value that is bad from the first takes to show it. */
const BAKE_SECONDS = 3;
/** The simulation's clock starts at 00:16:40, so this closes in the middle of most histories, for a minute. */
const WINDOWS = [{ start: '00:18', end: '00:17' }];
const isClosed = (now: number) => Math.floor(now / 60_000) === 17;

export class Steering {
  readonly symptoms: Symptoms;
  readonly uses: Record<'approvals' | 'windows' | 'settling' | 'contentChecks' | 'tolerance', boolean>;
  /** `value other wave`, for each approval that the user has given. */
  private readonly approved = new Set<string>();
  /** What each namespace was last given, which a repair may give it again. */
  private readonly given = new Map<string, string>();
  private readonly firstSeenAt = new Map<string, number>();

  constructor(
    random: Random,
    private readonly simulation: Simulation,
  ) {
    const isSteered = random.chance(60);
    const maybe = () => isSteered && random.chance(35);
    this.symptoms = isSteered
      ? random.pick(['at once', 'after a while', 'in metrics', 'on reload'] as const)
      : 'at once';
    this.uses = { approvals: maybe(), windows: maybe(), settling: maybe(), contentChecks: maybe(), tolerance: maybe() };
  }

  get spec() {
    return this.uses.contentChecks ? { contentChecks: [{ key: 'oth*', is: 'nonEmpty' }] } : {};
  }

  /** The strategy, with the controls that it takes to catch a bad value in this history, and the others that it uses. */
  applyTo(strategy) {
    const { symptoms, uses } = this;
    return {
      ...strategy,
      restartWorkloads: symptoms !== 'on reload',
      ...(uses.settling && { settleSeconds: SETTLE_SECONDS }),
      ...(uses.windows && { windows: WINDOWS }),
      waves: strategy.waves.map((wave) =>
        uses.approvals && wave.name === 'early' ? { ...wave, requireApproval: true } : wave,
      ),
      healthGate: {
        ...strategy.healthGate,
        ...(symptoms !== 'at once' && { bakeSeconds: BAKE_SECONDS }),
        ...(symptoms === 'in metrics' && { metrics: [{ name: 'errors', max: 0.5 }] }),
        ...(uses.tolerance && { maxFailedNamespaces: 1 }),
      },
    };
  }

  /** Does what `propagator rollout promote` does. Returns whether there was anything to approve. */
  approve() {
    const { simulation } = this;
    const { awaitedWave, revision } = simulation.rollout ?? {};
    if (awaitedWave === undefined) return false;
    simulation.annotations = { 'propagator.platform.dev/approved': `${revision}/${awaitedWave}` };
    this.approved.add(`${simulation.contentOfRevision(revision)} ${awaitedWave}`);
    return true;
  }

  noteSource() {
    const { data, cluster } = this.simulation;
    const content = `${data.v} ${data.other}`;
    if (!this.firstSeenAt.has(content)) this.firstSeenAt.set(content, cluster.now);
  }

  checkBatch(namespaces: string[]) {
    const { cluster } = this.simulation;
    if (this.uses.windows && namespaces.length > 0 && isClosed(cluster.now) && !this.simulation.servesStableContent())
      throw new Error(`a batch for ${namespaces.join()} began outside the window`);
  }

  checkWrite(namespace: string, { v, other }) {
    const { simulation, uses } = this;
    const { cluster, intent, rollout } = simulation;
    const content = `${v} ${other}`;
    const isRepair =
      this.given.get(namespace) === content ||
      (cluster.copies.get(namespace)?.data.v === v && cluster.copies.get(namespace).data.other === other);
    this.given.set(namespace, content);
    if (uses.contentChecks && other === '') throw new Error(`content that fails its check reached ${namespace}`);
    if (isRepair || simulation.isReturnTo(content)) return;

    const ring = cluster.namespaces.get(namespace).labels.ring;
    const wave = intent.strategy.waves.find(({ name }) => name === ring);
    if (wave?.requireApproval && !this.approved.has(`${content} ${ring}`))
      throw new Error(`${content} reached ${namespace} without an approval`);
    // A source that never rests may go out as it is, but only after five periods of waiting.
    const since = this.firstSeenAt.get(content) ?? 0;
    const hasRested = cluster.now - since >= SETTLE_SECONDS * 1000;
    const mayBeOverdue = [...this.firstSeenAt.values()].some((time) => cluster.now - time >= 5 * SETTLE_SECONDS * 1000);
    if (uses.settling && !hasRested && !mayBeOverdue && intent.pinnedRevision === undefined)
      throw new Error(`${content} reached ${namespace} before it had settled, in revision ${rollout?.revision}`);
  }
}
