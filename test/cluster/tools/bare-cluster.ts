// A second API server, without the chart, for tests that install it with Helm. It has no controllers and runs no pods.
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { startControlPlane } from '../../../src/cli/local/control-plane.ts';
import { kubeconfigFor } from '../../../src/cli/local/kubeconfig.ts';
import { Kubectl } from '../../../src/cli/local/kubectl.ts';
import { freePort } from '../../../src/cli/local/loopback.ts';
import { issueKubeconfig, probeAdmission, startReplica } from '../../../src/cli/local/product.ts';
import { StateFolder } from '../../../src/cli/local/state-folder.ts';
import { Supervisor } from '../../../src/cli/local/supervisor.ts';
import { afterTest, cluster } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { Kube } from '../../support/kube.ts';
import { PRODUCT_NAMESPACE } from '../../support/objects.ts';

/** It stops when the test ends. */
export async function startBareCluster() {
  const { tools } = cluster;
  const folder = await StateFolder.claim(mkdtempSync(join(cluster.dir, 'bare-')));
  const supervisor = new Supervisor(folder.dir);
  afterTest(() => supervisor.stop().then(() => folder.release()));
  const site = { tools, folder, supervisor };
  const plane = await startControlPlane(site, false);

  const kubeconfig = await folder.writePrivate('admin.kubeconfig', kubeconfigFor(plane, 'admin', plane.adminToken));
  const env = { PATH: process.env.PATH, HOME: folder.dir };
  const cacheDir = folder.privatePath('kubectl-cache');
  const kubectl = new Kubectl({ file: tools.kubectl, env, kubeconfig, cacheDir, signal: supervisor.signal });
  const kube = new Kube(plane);
  afterTest(() => kube.close());
  const webhookPort = await freePort();

  /** Stands in for the pods of a release that was installed with `webhook.service.port` set to `webhookPort`. */
  async function startProcesses() {
    const metadata = { namespace: PRODUCT_NAMESPACE, name: 'propagator-webhook' };
    const service = { apiVersion: 'v1', kind: 'Service', metadata };
    await kube.delete(service);
    await kube.create({ ...service, spec: { type: 'ExternalName', externalName: 'localhost' } });
    const start = async (role) => {
      const account = await issueKubeconfig(site, kubectl, plane, role);
      return startReplica(site, { role, name: role, kubeconfig: account, webhookPort, env });
    };
    const [webhook, syncer] = await Promise.all([start('webhook'), start('syncer')]);
    await eventually(() => probeAdmission(kubectl));
    return { webhook, syncer };
  }

  return { kube, kubectl, kubeconfig, webhookPort, startProcesses };
}
