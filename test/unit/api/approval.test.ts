import { expect } from 'chai';
import { steeringOf } from '../../../src/shared/api/approval.ts';
import { ACCEPTED, ACCEPTED_DELETIONS, APPROVED, RETRY } from '../../../src/shared/api/markers.ts';

describe('the steering annotations', () => {
  for (const [condition, annotations, steering] of [
    ['none, nothing', {}, { accepted: undefined, acceptedDeletions: undefined, retry: undefined, highestNamed: 0 }],
    [
      'an acceptance above an approval, the highest',
      { [ACCEPTED]: '7', [APPROVED]: '3/a' },
      { accepted: 7, highestNamed: 7 },
    ],
    ['a generation, no revision', { [ACCEPTED_DELETIONS]: '9' }, { acceptedDeletions: 9, highestNamed: 0 }],
    [
      'malformed numbers, ignored',
      { [ACCEPTED]: '0', [ACCEPTED_DELETIONS]: '02' },
      { accepted: undefined, acceptedDeletions: undefined },
    ],
    ['a retry of 63 characters, kept', { [RETRY]: '🔁'.repeat(63) }, { retry: '🔁'.repeat(63) }],
    ['a longer retry, ignored', { [RETRY]: 'x'.repeat(64) }, { retry: undefined }],
    ['an empty retry, ignored', { [RETRY]: '' }, { retry: undefined }],
  ] as const) {
    it(condition, () => expect(steeringOf(annotations)).to.include(steering));
  }
});
