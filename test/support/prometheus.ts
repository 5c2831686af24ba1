// A real Prometheus on loopback, and the exporter that it scrapes.
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Child } from '../../src/cli/local/child.ts';
import { freePort, LOOPBACK, probe } from '../../src/cli/local/loopback.ts';
import { programFromConda } from './programs.ts';

export async function startPrometheus(pathPrefix = '') {
  const file = await programFromConda('prometheus', 'prometheus');
  const dir = mkdtempSync(join(tmpdir(), 'propagator-prometheus-'));
  const [configFile, queryLog] = [join(dir, 'prometheus.yml'), join(dir, 'queries.log')];
  const [address, exporterPort] = [`${LOOPBACK}:${await freePort()}`, await freePort()];
  const url = `http://${address}${pathPrefix}`;

  /** Each gives lines in the text format, and is called at every scrape. */
  const collectors = new Set<() => string[]>();
  const exporter = createServer((_, response) => {
    response.setHeader('Content-Type', 'text/plain; version=0.0.4');
    response.end([...collectors].flatMap((collect) => collect().map((line) => `${line}\n`)).join(''));
  });
  await once(exporter.listen(exporterPort, LOOPBACK).unref(), 'listening');

  const config = {
    global: { scrape_interval: '1s', query_log_file: queryLog },
    scrape_configs: [{ job_name: 'apps', static_configs: [{ targets: [`${LOOPBACK}:${exporterPort}`] }] }],
  };
  writeFileSync(configFile, JSON.stringify(config));
  const args = [
    `--config.file=${configFile}`,
    `--storage.tsdb.path=${join(dir, 'data')}`,
    `--web.listen-address=${address}`,
    `--web.external-url=${url}`,
  ];
  const program = { name: 'prometheus', file, args, env: {}, ready: () => probe(`${url}/-/ready`) };
  const server = new Child(program, dir, new AbortController().signal);
  await server.start();

  return {
    url,
    server,
    collectors,
    /** The series that a query gives now. */
    async query(query: string): Promise<unknown[]> {
      const response = await fetch(`${url}/api/v1/query`, { method: 'POST', body: new URLSearchParams({ query }) });
      return ((await response.json()) as any).data.result;
    },
    /** Every query that it has run, from its own log. */
    queries: (): string[] =>
      readFileSync(queryLog, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line).params.query),
    async stop() {
      await server.stop('SIGKILL');
      exporter.close().closeAllConnections();
      rmSync(dir, { recursive: true });
    },
  };
}

export type RunningPrometheus = Awaited<ReturnType<typeof startPrometheus>>;
