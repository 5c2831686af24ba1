import { once } from 'node:events';
import { createServer, type Server as HttpServer } from 'node:http';
import type { Server } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import { collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import { messageOf, UsageError } from './errors.ts';
import type { Watching } from './kube/watch.ts';
import type { ProcessSettings } from './settings.ts';
import { Slice } from './slice.ts';

/** A registry with the metrics that both processes have. */
export function createRegistry(watches: () => Iterable<Watching>): Registry {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
  registry.registerMetric(
    new Gauge({
      name: 'propagator_watch_age_seconds',
      help: 'Time since the API server was last heard on a watch.',
      labelNames: ['resource'],
      registers: [],
      collect(): void {
        const oldest = new Map<string, number>();
        for (const { resource, ageSeconds } of watches())
          oldest.set(resource, Math.max(ageSeconds, oldest.get(resource) ?? 0));
        for (const [resource, age] of oldest) this.set({ resource }, age);
      },
    }),
  );
  return registry;
}

export async function listen(server: Server, port: number, host: string | undefined, variable: string): Promise<void> {
  await once(server.listen({ port, host }), 'listening').catch((error: unknown) => {
    throw new UsageError(`cannot listen on ${variable} ${port}: ${messageOf(error)}`);
  });
}

/** One metric at a time, since several have a series for each CR, and `registry.metrics` would render all in one go. */
async function render(registry: Registry): Promise<string> {
  const slice = new Slice();
  const texts: string[] = [];
  for (const { name } of registry.getMetricsAsArray()) {
    while (slice.isOver()) await setImmediate();
    texts.push(await registry.getSingleMetricAsString(name));
  }
  return `${texts.join('\n\n')}\n`;
}

/** Serves /healthz, /readyz and /metrics. `whyNotReady` gives undefined when the process is ready. */
export async function serveProbes(
  { probePort, bindAddress }: ProcessSettings,
  registry: Registry,
  whyNotReady: () => string | undefined,
): Promise<HttpServer> {
  const server = createServer((request, response) => {
    const reply = (status: number, body: string, type: string = 'text/plain'): void => {
      response.writeHead(status, { 'Content-Type': type }).end(body);
    };
    const path = request.url?.split('?')[0];
    if (path === '/healthz') {
      reply(200, 'ok\n');
    } else if (path === '/readyz') {
      const reason = whyNotReady();
      reply(reason ? 503 : 200, `${reason ?? 'ok'}\n`);
    } else if (path === '/metrics') {
      render(registry).then(
        (metrics) => reply(200, metrics, registry.contentType),
        (error: unknown) => reply(500, messageOf(error)),
      );
    } else {
      reply(404, 'try /healthz, /readyz or /metrics\n');
    }
  });
  await listen(server, probePort, bindAddress, 'PROBE_PORT');
  return server;
}
