// Admission as the command line foresees it, with no API server to call the mutator first.
import type { Rule } from '../review.ts';
import { type SpecRuleContext, specRule } from './spec.ts';
import { annotationsAfter } from './steering.ts';

/** Without the mutator's records of who steered, the rule would refuse a manifest that gives or drops an acceptance. */
export function previewedSpecRule(context: SpecRuleContext): Rule {
  const validate = specRule(context);
  return (request) => {
    const { object } = request;
    const mutated = object && { ...object, metadata: { ...object.metadata, annotations: annotationsAfter(request) } };
    return validate({ ...request, object: mutated });
  };
}
