// The steps that admission tests are written in.
import { expect } from 'chai';
import { cluster, kube } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { pathOf, type Ref } from '../../support/kube.ts';
import { configPropagation, copyIn, secret, share } from '../../support/objects.ts';
import { establish, namespaces, unique } from '../../support/scenario.ts';

const RBAC = 'rbac.authorization.k8s.io';
const OUR_GROUPS = ['platform.platform.dev', 'platform.example.com', 'secret.bebit.com'];

export const onData = (verbs: string[], rest = {}) => ({
  apiGroups: [''],
  resources: ['secrets', 'configmaps'],
  verbs,
  ...rest,
});
export const ON_OUR_KINDS = { apiGroups: OUR_GROUPS, resources: ['*'], verbs: ['*'] };
export const TENANT_RULES = [onData(['*']), ON_OUR_KINDS];

export async function isAllowed(user: string, resourceAttributes: object, groups: string[] = []) {
  const spec = { user, groups, resourceAttributes };
  const review = { apiVersion: 'authorization.k8s.io/v1', kind: 'SubjectAccessReview', metadata: {}, spec };
  return (await kube.create(review)).status.allowed;
}

/** Binds the rules in each namespace, or everywhere for undefined, and waits until the authorizer knows. */
export async function grant(subject: string, places: (string | undefined)[], rules: any[], kind = 'User') {
  const name = unique('role');
  await kube.create({ apiVersion: `${RBAC}/v1`, kind: 'ClusterRole', metadata: { name }, rules });
  const [{ apiGroups, resources, verbs, resourceNames }] = rules;
  const probe = { group: apiGroups[0], resource: resources[0], verb: verbs[0], name: resourceNames?.[0] };
  const bind = async (namespace) => {
    await kube.create({
      apiVersion: `${RBAC}/v1`,
      kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding',
      metadata: { name, namespace },
      roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name },
      subjects: [{ apiGroup: RBAC, kind, name: subject }],
    });
    await eventually(async () => expect(await isAllowed(subject, { ...probe, namespace }, [subject])).to.equal(true));
  };
  await Promise.all(places.map(bind));
}

/** A new user, who has these rules in these namespaces and nothing else. */
export async function tenantOf(places: (string | undefined)[], rules: object[] = TENANT_RULES) {
  const user = unique('tenant');
  await grant(user, places, rules);
  return { user, tenant: kube.as(user) };
}

export const dryRun = (resource: Ref, client = kube) => client.create(resource, '?dryRun=All');

/** The warnings of a dry run, which must be allowed. */
export async function warningsOf(resource: Ref) {
  const { code, body, warnings } = await kube.send('POST', `${pathOf(resource, false)}?dryRun=All`, resource);
  expect(code, body.message).to.equal(201);
  return warnings;
}

export const kubectlApply = (resource: Ref, ...flags: string[]) =>
  cluster.kubectl(['apply', '-f', '-', ...flags], { input: JSON.stringify(resource) });

export const selecting = (namespaceSelector: object, spec = {}) =>
  configPropagation('default', unique('cr'), {
    sourceRef: { namespace: 'default', name: 'settings' },
    namespaceSelector,
    ...spec,
  });

/** A Secret in `home` with a copy in `away`. */
export async function sharedSecret(spec = {}) {
  const [home, away] = await namespaces(2);
  const source = secret(home, 'db', { password: 'one' });
  const resource = await establish(source, share(source, [away], spec));
  return { home, away, source, resource, copy: copyIn(away, source) };
}

export const annotate = (object: Ref, annotations: object, client = kube) =>
  client.patch(object, { metadata: { annotations } });

export const configuration = (name: string) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: `${['propagator-defaults', 'propagator-pods'].includes(name) ? 'Mutating' : 'Validating'}WebhookConfiguration`,
  metadata: { name },
});

export const patchHook = (name: string, op: string, path: string, value?: unknown) =>
  kube
    .send(
      'PATCH',
      pathOf(configuration(name)),
      [{ op, path: `/webhooks/0/${path}`, value }],
      'application/json-patch+json',
    )
    .then(({ code, body }) => expect(code, body.message).to.equal(200));
