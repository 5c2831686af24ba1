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
  apps.set(namespace, { requests: 0, errors: 0, ...apps.get(namespace), timeoutMs: Number(timeoutMs) });
  console.log(`${namespace}/${name} runs with timeoutMs=${timeoutMs}`);
}

setInterval(() => {
  for (const app of apps.values()) {
    app.requests += 100;
    app.errors += app.timeoutMs >= 100 ? 1 : 30;
  }
}, 1000);

createServer((_, response) => {
  response.setHeader('Content-Type', 'text/plain; version=0.0.4');
  for (const [namespace, { requests, errors }] of apps) {
    response.write(`search_requests_total{namespace="${namespace}"} ${requests}\n`);
    response.write(`search_errors_total{namespace="${namespace}"} ${errors}\n`);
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
