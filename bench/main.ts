import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir, totalmem } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Command, InvalidArgumentError, Option } from 'commander';
import { type LocalCluster, startCluster } from '../src/cli/local/cluster.ts';
import { findTools } from '../src/cli/local/tools/find.ts';
import { UsageError } from '../src/shared/errors.ts';
import { aborted, terminationSignal } from '../src/shared/termination.ts';
import { Kube } from '../test/support/kube.ts';
import { namespace } from '../test/support/objects.ts';
import { admissionLatency, authorCheck, largeReviews, podAdmission } from './admission.ts';
import { annotations } from './annotations.ts';
import { acrossClusters } from './clusters.ts';
import { composition } from './composition.ts';
import { FanOut } from './fan-out.ts';
import { Floor } from './floor.ts';
import { memory, quietness } from './footprint.ts';
import { gatedUpdates } from './gate.ts';
import { fairness, singleWrites } from './latency.ts';
import { mirrors } from './mirrors.ts';
import { oneOff } from './one-off.ts';
import { reloader } from './reloader.ts';
import { type Result, tabulate } from './results.ts';
import { HOME, KIB, Rig } from './rig.ts';
import { hostileTenant } from './tenants.ts';
import { firstDelivery, largeUpdates, scaling, updates, updatesAgainst } from './throughput.ts';

/**
 * Each starts with 1,000 namespaces and one CR that has a copy in all of them. `hostile-tenant` needs most of the
 * machine's memory, so it is first, on a cluster of its own. `memory` needs a cluster without other Secrets, so it is
 * next; `scaling` adds namespaces, so it is last.
 */
const SCENARIOS: Record<string, (rig: Rig, main: FanOut) => Promise<Result[]>> = {
  'hostile-tenant': hostileTenant,
  memory,
  updates,
  composition,
  'single-writes': singleWrites,
  fairness,
  'first-delivery': firstDelivery,
  admission: admissionLatency,
  'pod-admission': podAdmission,
  'author-check': authorCheck,
  mirrors,
  quietness,
  annotations,
  reloader,
  clusters: acrossClusters,
  'large-updates': largeUpdates,
  'large-reviews': largeReviews,
  'gated-updates': gatedUpdates,
  scaling,
};

function positive(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1.');
  return Number(text);
}

function inExistingFolder(path: string): string {
  if (!existsSync(dirname(path))) throw new InvalidArgumentError('Its folder does not exist.');
  return path;
}

const options = new Command('npm run bench --')
  .description(
    'Measures Propagator against a bare client on a local cluster. Variables such as WORKERS reach the syncer.',
  )
  .addOption(new Option('--only <scenario...>', 'run only these').choices(Object.keys(SCENARIOS)))
  .option('--rounds <count>', 'rounds after the warm-up; slow scenarios take fewer', positive, 31)
  .addOption(new Option('--against <checkout>', 'only compare updates with another built checkout').conflicts('only'))
  .addOption(
    new Option('--copies <count>', 'only measure once, with so many copies')
      .argParser(positive)
      .conflicts(['only', 'against', 'rounds']),
  )
  .option('--json <file>', 'write the JSON here, and not after the table', inExistingFolder)
  .parse()
  .opts<{ only?: string[]; rounds: number; json?: string; against?: string; copies?: number }>();

const progress = (line: string): void =>
  console.error(`[${(performance.now() / 1000).toFixed(0).padStart(4)} s] ${line}`);

async function rigUp(cluster: LocalCluster): Promise<Rig> {
  const startAnother = async (name: string): Promise<LocalCluster> => {
    const another = await startCluster({ tools: cluster.tools, env: process.env, signal, dir: join(dir, name) });
    clusters.push(another);
    return another;
  };
  const kube = new Kube(cluster);
  const rig = new Rig(cluster, kube, await Floor.create(cluster, kube), options.rounds, progress, startAnother);
  await kube.create(namespace(HOME));
  return rig;
}

async function setUp(rig: Rig): Promise<FanOut> {
  await rig.growFleetTo(1000);
  const main = await FanOut.prepare(rig, 'main', KIB);
  await main.deliver();
  return main;
}

async function withoutDeaths(rig: Rig, name: string, run: () => Promise<Result[]>): Promise<Result[]> {
  const deaths = (): number => rig.cluster.syncer.deaths + rig.cluster.webhook.deaths;
  const before = deaths();
  const results = await run();
  if (deaths() > before) throw new Error(`a process died during "${name}"`);
  return results;
}

/** The scenario counts deaths among its results. */
async function onOwnCluster({ startAnother }: Rig, name: string): Promise<Result[]> {
  const cluster = await startAnother(name);
  const rig = await rigUp(cluster);
  const main = await setUp(rig);
  const results = await SCENARIOS[name](rig, main);
  main.observer.close();
  await cluster.stop();
  return results;
}

async function resultsOf(rig: Rig, other?: LocalCluster): Promise<Result[]> {
  const { copies, only } = options;
  if (copies) return withoutDeaths(rig, '--copies', () => oneOff(rig, copies));
  if (other) {
    const otherRig = await rigUp(other);
    return updatesAgainst(rig, await setUp(rig), otherRig, await setUp(otherRig));
  }
  let main: FanOut | undefined;
  const onSharedCluster = async (name: string): Promise<Result[]> => {
    const fanOut = (main ??= await setUp(rig));
    await rig.untilCalm();
    return withoutDeaths(rig, name, () => SCENARIOS[name](rig, fanOut));
  };
  const results: Result[] = [];
  for (const [name, scenario] of Object.entries(SCENARIOS)) {
    if (only && !only.includes(name)) continue;
    const measured = await (scenario === hostileTenant ? onOwnCluster(rig, name) : onSharedCluster(name));
    // At once, so that a later scenario's failure does not take these with it.
    progress(`${name}:\n${tabulate(measured)}`);
    results.push(...measured);
  }
  return results;
}

async function measure(cluster: LocalCluster, other?: LocalCluster): Promise<void> {
  const rig = await rigUp(cluster);
  const results = await resultsOf(rig, other);
  const machine = {
    cpu: cpus()[0]?.model,
    cores: availableParallelism(),
    memoryGiB: Math.round(totalmem() / KIB ** 3),
    node: process.version,
    kubernetes: (await rig.kube.send('GET', '/version')).body.gitVersion,
  };
  const json = JSON.stringify({ machine, results }, undefined, 2);
  console.log(`\n${tabulate(results)}\n`);
  if (options.json) writeFileSync(options.json, `${json}\n`);
  else console.log(json);
}

const signal = terminationSignal();
const dir = mkdtempSync(join(tmpdir(), 'propagator-bench-'));
const clusters: LocalCluster[] = [];
try {
  const tools = await findTools(process.env, { report: progress, signal });
  progress('starting the cluster');
  const settings = { tools, env: process.env, signal };
  clusters.push(await startCluster({ ...settings, dir: join(dir, 'this') }));
  if (options.against) {
    // Its own code starts it, so that it runs with its own chart.
    const other = await import(pathToFileURL(resolve(options.against, 'src/cli/local/cluster.ts')).href);
    clusters.push(await other.startCluster({ ...settings, dir: join(dir, 'other') }));
  }
  await Promise.race([measure(clusters[0], clusters[1]), aborted(signal)]);
  signal.throwIfAborted();
} catch (error) {
  console.error(signal.aborted ? 'Interrupted.' : error instanceof UsageError ? error.message : error);
  process.exitCode = 1;
}
// Requests that were in flight fail as the cluster goes.
process.on('unhandledRejection', () => {});
await Promise.all(clusters.map((cluster) => cluster.stop()));
rmSync(dir, { recursive: true });
// The observers' watches would keep the process alive.
process.exit();
