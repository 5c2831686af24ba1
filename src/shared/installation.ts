/**
 * Names of the objects that the chart installs. They are fixed because CRDs are cluster-wide, so a cluster holds
 * one installation.
 */
export const INSTALLATION = {
  defaultNamespace: 'propagator-system',
  /** Service account, Deployment and Service. */
  webhook: 'propagator-webhook',
  /** Service account, Deployment and Lease. */
  syncer: 'propagator-syncer',
  certificateSecret: 'propagator-webhook-tls',
  revisionKeySecret: 'propagator-revision-key',
  /** MutatingWebhookConfiguration for the three kinds. */
  defaultsConfiguration: 'propagator-defaults',
  /** MutatingWebhookConfiguration for pods. It exists only while pull secrets are injected. */
  podsConfiguration: 'propagator-pods',
  /** ValidatingWebhookConfiguration for the three kinds. It outlives an uninstall, with the CRDs. */
  specsConfiguration: 'propagator-specs',
  /** ValidatingWebhookConfiguration of the copy guard. */
  copiesConfiguration: 'propagator-copies',
} as const;

export function syncerUser(productNamespace: string): string {
  return `system:serviceaccount:${productNamespace}:${INSTALLATION.syncer}`;
}
