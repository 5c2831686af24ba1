// What the command line shares with the webhook, so that `validate` and `plan` refuse what the cluster would.

export { maxTargetsProblems, strictSelectorProblems, unknownMetricProblems, wideOpenFields } from './rules/guards.ts';
export { previewedSpecRule as specRule } from './rules/preview.ts';
export { approverAfter } from './rules/steering.ts';
export { type Guards, readGuards } from './settings.ts';
