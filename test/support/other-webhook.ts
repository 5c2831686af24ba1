// Somebody else's admission webhook, served on loopback and called by the real API server.
import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { expect } from 'chai';
import { issueAuthority, issueLeaf } from '../../src/webhook/certificates/issue.ts';
import { afterTest, kube } from './cluster.ts';
import { eventually } from './eventually.ts';
import { pathOf } from './kube.ts';
import { configMap } from './objects.ts';
import { unique } from './scenario.ts';

const DAY_MS = 86_400_000;
let certificates: Promise<any> | undefined;

async function issueBoth() {
  const authority = await issueAuthority(Date.now(), DAY_MS);
  return { authority, leaf: await issueLeaf(authority, 'localhost', Date.now(), DAY_MS) };
}

/** New `data` or `metadata` for the object, a text to refuse it with, or nothing to let it pass. */
type Answer = { data: object } | { metadata: object } | { refusal: string } | undefined;

function responseTo({ uid }, answer: Answer) {
  if (!answer) return { uid, allowed: true };
  if ('refusal' in answer) return { uid, allowed: false, status: { code: 403, message: answer.refusal } };
  const operations = Object.entries(answer).map(([field, value]) => ({ op: 'add', path: `/${field}`, value }));
  const patch = Buffer.from(JSON.stringify(operations)).toString('base64');
  return { uid, allowed: true, patchType: 'JSONPatch', patch };
}

/** Puts `answer` in front of every write to Secrets and ConfigMaps in the namespace, until the test ends. */
export async function otherWebhook(where: string, answer: (request: any) => Answer) {
  certificates ??= issueBoth();
  const { authority, leaf } = await certificates;
  const name = unique('other');
  const server = createServer({ cert: leaf.certificate, key: leaf.key }, async (incoming, outgoing) => {
    const { apiVersion, kind, request }: any = await json(incoming);
    const isOwn = request.name === 'kube-root-ca.crt';
    const response = responseTo(
      request,
      request.name === name ? { refusal: 'probe' } : isOwn ? undefined : answer(request),
    );
    outgoing.setHeader('Content-Type', 'application/json').end(JSON.stringify({ apiVersion, kind, response }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const webhook = {
    name: 'other.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: {
      url: `https://localhost:${(server.address() as AddressInfo).port}`,
      caBundle: btoa(authority.certificate),
    },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': where } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['secrets', 'configmaps'], operations: ['*'] }],
  };
  const configuration = await kube.create({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name },
    webhooks: [webhook],
  });
  const probe = configMap(where, name);
  const untilProbeGets = (code: number) =>
    eventually(async () =>
      expect((await kube.send('POST', `${pathOf(probe, false)}?dryRun=All`, probe)).code).to.equal(code),
    );
  afterTest(async () => {
    await kube.delete(configuration);
    await untilProbeGets(201);
    server.close().closeAllConnections();
  });
  await untilProbeGets(403);
}

/** Has a webhook set this label on whatever is written in the namespace. */
export const forceLabel = (where: string, label: string, value: string) =>
  otherWebhook(
    where,
    ({ object }) =>
      object && { metadata: { ...object.metadata, labels: { ...object.metadata.labels, [label]: value } } },
  );
