// Stands in for the pods of deployments.yaml, since the local cluster runs none. Each reads its ConfigMap as it starts
// and is always ready, but with a timeoutMs under 100 it fails 30% of its requests.
// See docs/recipes/steered-rollout.md.
import { execFile } from 'node:child_process';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

// Not KUBECONFIG, which may name a real cluster.
const kubeconfig = join(process.env.PROPAGATOR_LOCAL_DIR ?? '.local', 'kubeconfig');
/** By namespace. */
const apps = new Map();

async function kubectl(...args) {
  const options = [`--kubeconfig=${kubeconfig}`, '--cache-dir=', '--output=json'];
  return JSON.parse((await promisify(execFile)('kubectl', [...options, ...args])).stdout);
}

async function start({ metadata: { namespace, name } }) {
  const { timeoutMs } = (await kubectl('get', 'configmap', 'search', `--namespace=${namespace}`)).data;
  const patch = JSON.stringify({ status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] } });
  await kubectl('patch', 'pod', name, `--namespace=${namespace}`, '--subresource=status', `--patch=${patch}`);
  apps.set(namespace, { served: 0, failed: 0, ...apps.get(namespace), timeoutMs: Number(timeoutMs) });
  console.log(`${namespace}/${name} runs with timeoutMs=${timeoutMs}`);
}

setInterval(() => {
  for (const app of apps.values()) {
    const failed = app.timeoutMs >= 100 ? 0 : 30;
    app.served += 100 - failed;
    app.failed += failed;
  }
}, 1000);

createServer((_, response) => {
  response.setHeader('Content-Type', 'text/plain; version=0.0.4');
  for (const [namespace, { served, failed }] of apps) {
    response.write(`http_requests_total{namespace="${namespace}",code="200"} ${served}\n`);
    // As with most client libraries, a series exists only once it has counted something.
    if (failed > 0) response.write(`http_requests_total{namespace="${namespace}",code="500"} ${failed}\n`);
  }
  response.end();
}).listen(9191, '127.0.0.1');

const started = new Set();
for (;;) {
  try {
    const { items } = await kubectl('get', 'pods', '--all-namespaces', '--selector=app=demo-search');
    for (const pod of items.filter(({ metadata }) => !started.has(metadata.uid))) {
      await start(pod);
      started.add(pod.metadata.uid);
    }
  } catch (error) {
    // A pod may be deleted at any moment, or its ConfigMap not be there yet.
    console.error(error.stderr || error.message);
  }
  await sleep(1000);
}
