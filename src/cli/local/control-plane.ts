import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { INSTALLATION } from '../../shared/installation.ts';
import type { Child, Program } from './child.ts';
import { outputOf } from './execute.ts';
import { type Endpoint, kubeconfigFor } from './kubeconfig.ts';
import { freePort, LOOPBACK, probe } from './loopback.ts';
import type { StateFolder } from './state-folder.ts';
import type { Supervisor } from './supervisor.ts';
import type { Tools } from './tools/toolset.ts';

export interface Site {
  tools: Tools;
  folder: StateFolder;
  supervisor: Supervisor;
}

interface ControlPlane extends Endpoint {
  adminToken: string;
  etcdUrl: string;
  apiserver: Child;
  /** Separate, so that the CRDs can come first: the garbage collector looks for new kinds only every 30 s. */
  startControllers: () => Promise<Child>;
}

const CONTROLLER_MANAGER = 'system:kube-controller-manager';

export async function startControlPlane(site: Site, audit: boolean): Promise<ControlPlane> {
  const { tools, folder } = site;
  const etcd = await startEtcd(site);

  const adminToken = randomBytes(24).toString('hex');
  const controllerToken = randomBytes(24).toString('hex');
  const tokens = `${adminToken},admin,admin,system:masters\n${controllerToken},${CONTROLLER_MANAGER},controllers\n`;
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const signingKey = await folder.writePrivate(
    'service-accounts.key',
    privateKey.export({ type: 'sec1', format: 'pem' }).toString(),
  );

  const port = await freePort();
  const server = `https://${LOOPBACK}:${port}`;
  // The API server makes this file on its first start: its serving certificate, followed by the CA that signed it.
  const caPath = folder.privatePath('certificates/apiserver.crt');
  const get = async (path: string): Promise<void> =>
    probe(server + path, { ca: await readFile(caPath), headers: { authorization: `Bearer ${adminToken}` } });

  const apiserver = await startComponent(site, {
    name: 'apiserver',
    file: tools['kube-apiserver'],
    args: [
      `--etcd-servers=${etcd.url}`,
      `--bind-address=${LOOPBACK}`,
      `--advertise-address=${LOOPBACK}`,
      `--secure-port=${port}`,
      `--cert-dir=${folder.privatePath('certificates')}`,
      '--endpoint-reconciler-type=none',
      '--service-cluster-ip-range=127.77.0.0/24',
      '--authorization-mode=RBAC',
      `--token-auth-file=${await folder.writePrivate('tokens.csv', tokens)}`,
      '--enable-admission-plugins=OwnerReferencesPermissionEnforcement',
      '--service-account-issuer=https://kubernetes.default.svc',
      `--service-account-key-file=${signingKey}`,
      `--service-account-signing-key-file=${signingKey}`,
      // Otherwise open watches hold up a SIGTERM for a minute.
      '--shutdown-watch-termination-grace-period=1s',
      ...(etcd.streamsLists ? [] : ['--feature-gates=WatchList=false']),
      ...(audit ? await auditFlags(folder) : []),
    ],
    ready: () => get('/readyz').then(() => get('/api/v1/namespaces/default')),
  });
  const endpoint: Endpoint = { server, ca: await readFile(caPath, 'utf8') };

  async function startControllers(): Promise<Child> {
    const kubeconfig = kubeconfigFor(endpoint, CONTROLLER_MANAGER, controllerToken);
    return startComponent(site, {
      name: 'controller-manager',
      file: tools['kube-controller-manager'],
      args: [
        `--kubeconfig=${await folder.writePrivate('controller-manager.kubeconfig', kubeconfig)}`,
        '--secure-port=0',
        '--leader-elect=false',
        '--use-service-account-credentials',
        `--service-account-private-key-file=${signingKey}`,
        `--root-ca-file=${caPath}`,
        '--kube-api-qps=1000',
        '--kube-api-burst=2000',
        // The controller manager creates this folder, by default under /usr/libexec.
        `--flex-volume-plugin-dir=${folder.privatePath('volume-plugins')}`,
      ],
      // No controller acts until all have been started, so the work of one vouches for the rest.
      ready: () => get('/api/v1/namespaces/default/serviceaccounts/default'),
    });
  }

  return { ...endpoint, adminToken, etcdUrl: etcd.url, apiserver, startControllers };
}

async function startEtcd(site: Site): Promise<{ url: string; streamsLists: boolean }> {
  const { tools, folder, supervisor } = site;
  const banner = await outputOf(tools.etcd, ['--version'], { signal: supervisor.signal });
  const version = /\d+\.\d+\.\d+/.exec(banner)?.[0] ?? '0';
  const atLeast = (other: string): boolean => version.localeCompare(other, 'en', { numeric: true }) >= 0;

  const url = `http://${LOOPBACK}:${await freePort()}`;
  const peerUrl = `http://${LOOPBACK}:${await freePort()}`;
  await startComponent(site, {
    name: 'etcd',
    file: tools.etcd,
    args: [
      `--data-dir=${folder.privatePath('etcd')}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      // The benchmark can write more than the default of 2 GiB between two compactions.
      `--quota-backend-bytes=${8 * 1024 ** 3}`,
      ...(atLeast('3.4.10') ? ['--unsafe-no-fsync'] : []),
    ],
    ready: () => probe(`${url}/health`),
  });
  return { url, streamsLists: atLeast('3.5.13') };
}

/**
 * The environment is empty because the user's environment would do harm: etcd takes any ETCD_ variable as a flag, and the API
 * server would call the webhook through HTTPS_PROXY. The data is thrown away, so nothing is gained by a gentle stop.
 */
function startComponent({ supervisor }: Site, program: Omit<Program, 'env'>): Promise<Child> {
  return supervisor.start({ ...program, env: {} }, 'SIGKILL');
}

async function auditFlags(folder: StateFolder): Promise<string[]> {
  const users = [INSTALLATION.webhook, INSTALLATION.syncer].map(
    (account) => `system:serviceaccount:${INSTALLATION.defaultNamespace}:${account}`,
  );
  const policy = {
    apiVersion: 'audit.k8s.io/v1',
    kind: 'Policy',
    omitStages: ['RequestReceived'],
    rules: [{ level: 'Metadata', users }],
  };
  return [
    `--audit-policy-file=${await folder.writePrivate('audit-policy.json', JSON.stringify(policy))}`,
    `--audit-log-path=${join(folder.dir, 'audit.log')}`,
    // In MiB. Readers follow one file, so it must not be rotated under them.
    '--audit-log-maxsize=100000',
  ];
}
