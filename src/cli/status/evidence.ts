// What the health gate has judged, and what it could not, as a status describes it.
import { counted } from '../../shared/api/names.ts';
import type { Evidence } from '../../shared/api/status.ts';
import type { Terminal } from '../terminal/terminal.ts';
import { type Text, toned } from '../terminal/text.ts';

function rowsOf({ wave = '', passedCount, passed = [], unjudgedCount, unjudged = [] }: Evidence): Text[][] {
  const [pass, lack] = [toned('green', 'passed'), toned('yellow', 'not judged')];
  const more = (count: number, noun: string, result: Text): Text[][] =>
    count > 0 ? [[wave, `${counted(count, `other ${noun}`)}`, result, '']] : [];
  return [
    ...passed.map(({ workload, seconds }) => [
      wave,
      workload,
      pass,
      seconds > 0 ? `healthy for ${seconds} s` : 'no bake time',
    ]),
    ...more(passedCount - passed.length, 'workload', pass),
    ...unjudged.map(({ consumer, reason }) => [wave, consumer, lack, reason]),
    ...more(unjudgedCount - unjudged.length, 'consumer', lack),
  ];
}

/** Prints nothing for a CR without a gate. */
export function printEvidence(terminal: Terminal, evidence: readonly Evidence[] | undefined): void {
  if (!evidence) return;
  const rows = evidence.flatMap(rowsOf);
  if (rows.length === 0) terminal.line('No workload has been checked on this revision.');
  terminal.table(['WAVE', 'CONSUMER', 'RESULT', 'DETAIL'], rows);
}
