import type { AddressInfo } from 'node:net';
import { expect } from 'chai';
import { Gauge, Registry } from 'prom-client';
import { serveProbes } from '../../src/shared/probes.ts';
import { slowSteps } from '../support/thread.ts';

describe('a scrape', () => {
  it('lets other work run between slow metrics, and gives the same text as the library', async () => {
    const [registry, steps] = [new Registry(), slowSteps(20)];
    for (const name of ['a', 'b', 'c'])
      registry.registerMetric(new Gauge({ name, help: name, registers: [], collect: steps.take }));
    const server = await serveProbes({ probePort: 0, bindAddress: '127.0.0.1' } as any, registry, () => undefined);
    try {
      const text = await (await fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}/metrics`)).text();
      expect(steps).to.include({ count: 3, mostInARow: 1 });
      expect(text).to.equal(await registry.metrics());
    } finally {
      server.close().closeAllConnections();
    }
  });
});
