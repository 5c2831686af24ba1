import type { V1SubjectAccessReview } from '@kubernetes/client-node';
import { type KubeClient, UNCHECKED } from '../shared/kube/client.ts';
import { apiVersionOf, RESOURCES, type Resource } from '../shared/kube/resources.ts';
import type { User } from './review.ts';

export interface Right {
  verb: string;
  resource: Resource;
  /** Unset means every namespace. */
  namespace?: string | undefined;
  /** Unset means every name. */
  name?: string | undefined;
}

/** Rejects when the answer could not be had. */
export type Authorizer = (user: User, right: Right, signal?: AbortSignal) => Promise<boolean>;

export function subjectAccessReviews(client: KubeClient): Authorizer {
  const reviews = RESOURCES.SubjectAccessReview;
  return async ({ username, uid, groups, extra }, { verb, resource, namespace, name }, signal) => {
    const resourceAttributes = { verb, group: resource.group, resource: resource.plural, namespace, name };
    const spec = { user: username, uid, groups, extra, resourceAttributes };
    const review = { apiVersion: apiVersionOf(reviews), kind: reviews.kind, spec };
    const { status } = await client.create<V1SubjectAccessReview>(reviews, undefined, review, {
      signal,
      query: UNCHECKED,
    });
    return status?.allowed === true;
  };
}
