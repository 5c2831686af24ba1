// What the command line shares with the webhook, so that `validate` and `plan` refuse what the cluster would.

export { maxTargetsProblems, strictSelectorProblems, unknownMetricProblems, wideOpenFields } from './rules/guards.ts';
export { specRule } from './rules/spec.ts';
export { annotationsAfter } from './rules/steering.ts';
export { type Guards, readGuards } from './settings.ts';
