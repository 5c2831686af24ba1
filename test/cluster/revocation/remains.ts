// The steps that tests of what `revoke` lists are written in.
import { expect } from 'chai';
import { afterTest, kube } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { propagator } from '../cli/command.ts';

export const revoke = (home: string, flags = '--revision 1', env = {}) =>
  propagator(`-n ${home} revoke shres/app ${flags}`.trim(), { env });

/** Why each object is listed, by its key. */
export async function remainsAfter(home: string, flags = '--revision 1', env = {}) {
  const { code, stdout, printed } = await revoke(home, `${flags} -o json`, env);
  const { remaining, unseen } = JSON.parse(stdout);
  expect([code, unseen], printed).to.deep.equal([remaining.length > 0 ? 1 : 0, []]);
  return Object.fromEntries(remaining.map(({ object, why }) => [object, why]));
}

export const fromKey = (key: string) => ({ env: [{ name: 'V', valueFrom: { secretKeyRef: { name: 'app', key } } }] });
export const mounting = (rest = {}) => ({ volumeMounts: [{ name: 'copy', mountPath: '/copy', ...rest }] });
export const ALL_KEYS = { envFrom: [{ secretRef: { name: 'app' } }] };

/** A pod whose container started so many seconds from now. There is no kubelet, so that can be any time. */
export async function pod(namespace: string, name: string, container: object, seconds = -60, phase = 'Running') {
  const spec = {
    automountServiceAccountToken: false,
    volumes: [{ name: 'copy', secret: { secretName: 'app' } }],
    containers: [{ name: 'app', image: 'app', ...container }],
  };
  // The namespace's default account is made a moment after it.
  const created = await eventually(() =>
    kube.create({ apiVersion: 'v1', kind: 'Pod', metadata: { namespace, name }, spec }),
  );
  // `revoke` looks at the pods of all namespaces, and would list this one in a test that begins within the same second.
  afterTest(async () => (await kube.get(created)) && kube.delete(created));
  const startedAt = new Date(Date.now() + seconds * 1000).toISOString();
  const containerStatuses = [
    { name: 'app', image: 'app', imageID: '', ready: true, restartCount: 0, state: { running: { startedAt } } },
  ];
  return kube.patch(created, { status: { phase, containerStatuses } }, '/status');
}
