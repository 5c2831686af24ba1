import { expect } from 'chai';
import { pino } from 'pino';
import { KubeClient } from '../../../src/shared/kube/client.ts';
import { Connection } from '../../../src/shared/kube/connection.ts';
import { serviceKubeconfig } from '../../../src/shared/kube/kubeconfig.ts';
import { RESOURCES } from '../../../src/shared/kube/resources.ts';
import { Watch } from '../../../src/shared/kube/watch.ts';
import { afterTest, cluster } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { times } from '../../support/hostile.ts';
import { configMap } from '../../support/objects.ts';
import { namespaces } from '../../support/scenario.ts';
import { slowSteps } from '../../support/thread.ts';
import { createEach } from './neighbours.ts';

describe('a watch', () => {
  it('lets other work run between slow objects, in its list and in its events', async () => {
    const [namespace] = await namespaces(1);
    await createEach(
      times(30, (index) => configMap(namespace, `slow-${index}`, {}, { metadata: { labels: { slow: 'yes' } } })),
    );
    const [listed, changed, stop] = [slowSteps(11), slowSteps(11), new AbortController()];
    afterTest(() => stop.abort());
    const client = new KubeClient(new Connection(serviceKubeconfig(cluster.kubeconfig)));
    const subject = { resource: RESOURCES.ConfigMap, namespace, query: { labelSelector: 'slow' } };
    const sink = { keep: listed.take, listed: () => {}, changed: changed.take, deleted: () => {} };
    // Starting from the cache gives one burst of events.
    for (const startsFromCache of [false, true])
      void new Watch(client, { ...subject, startsFromCache }, sink).run(stop.signal, pino({ level: 'silent' }));
    await eventually(() => expect([listed.count, changed.count]).to.deep.equal([30, 30]));
    expect([listed.mostInARow, changed.mostInARow]).to.deep.equal([1, 1]);
  });
});
