// What the command line shares with the webhook, so that `validate` and `plan` refuse what the cluster would.

export { approverAfter } from './rules/approval.ts';
export { maxTargetsProblems, strictSelectorProblems, unknownMetricProblems, wideOpenFields } from './rules/guards.ts';
export { specRule } from './rules/spec.ts';
export { type Guards, readGuards } from './settings.ts';
