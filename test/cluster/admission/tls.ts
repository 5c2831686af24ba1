import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:tls';
import { kube } from '../../support/cluster.ts';
import { PRODUCT_NAMESPACE } from '../../support/objects.ts';
import { configuration } from './steps.ts';

export const HOST = `propagator-webhook.${PRODUCT_NAMESPACE}.svc`;
export const CONFIGURATIONS = ['propagator-defaults', 'propagator-pods', 'propagator-specs', 'propagator-copies'];

export async function caBundleOf(name: string) {
  return atob((await kube.get(configuration(name))).webhooks[0].clientConfig.caBundle ?? '');
}

/** Connects as the API server does: trusting only the published caBundle, and expecting the Service's name. */
export async function dial(port: number) {
  const socket = connect({ host: '127.0.0.1', port, servername: HOST, ca: await caBundleOf('propagator-specs') });
  await once(socket, 'secureConnect');
  return socket;
}

export async function servedAt(port: number) {
  const socket = await dial(port);
  const certificate = new X509Certificate(socket.getPeerCertificate().raw);
  socket.destroy();
  return certificate;
}
