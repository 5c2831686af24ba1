// Copies hold this marker, so it is a format. If a test fails, mend the code and leave the value.
import { expect } from 'chai';
import { contentOf } from '../../../src/core/content/content.ts';
import { Payload } from '../../../src/core/content/payload.ts';
import { changeMarker, changeTimeOf } from '../../../src/core/plan/change-times.ts';
import { ObservedKeys } from '../../../src/core/plan/keys.ts';

const [MARKER, CHECKSUM] = ['propagator.platform.dev/changed-at', 'propagator.platform.dev/checksum'];
const [CREATED, EARLIER, NOW] = ['2025-01-01T00:00:00Z', '2025-01-02T00:00:00.000Z', '2025-01-03T04:05:06.789Z'];

const payloadOf = (data) => Payload.of(contentOf({ kind: 'ConfigMap', metadata: { name: 'app' }, data }));

/** `given` is what the copy was last given, if somebody has edited it since. */
function markerAfter(before, after, { marker = '', action = 'update', given = before } = {}) {
  const annotations = { [CHECKSUM]: payloadOf(given).checksum, ...(marker && { [MARKER]: marker }) };
  const payload = payloadOf(after);
  const write: any = {
    action,
    payload,
    keep: new Set(),
    marks: { checksum: payload.checksum },
    observed: {
      metadata: { creationTimestamp: CREATED, annotations },
      keys: new ObservedKeys(payloadOf(before), annotations),
    },
  };
  return changeMarker(write, Date.parse(NOW))[MARKER];
}

describe('the marker changed-at', () => {
  it('has the time of the change, and then that of each key which it left alone', () => {
    expect(markerAfter({ a: '1', b: '1' }, { a: '2', b: '1' })).to.equal(
      '2025-01-03T04:05:06.789Z,b=2025-01-01T00:00:00Z',
    );
    expect(
      markerAfter(
        { a: '2', b: '1', c: '1' },
        { a: '2', b: '2', c: '1' },
        { marker: `${EARLIER},b=${CREATED},c=${CREATED}` },
      ),
    ).to.equal('2025-01-03T04:05:06.789Z,a=2025-01-02T00:00:00.000Z,c=2025-01-01T00:00:00Z');
  });

  it('lists no key that has gone, and none of a copy with more than 16', () => {
    const keys = (count: number) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`k${index}`, '1']));
    expect(markerAfter({ a: '1', b: '1' }, { a: '1' })).to.equal(`${NOW},a=${CREATED}`);
    expect(markerAfter(keys(16), { ...keys(16), k0: '2' }).split(',')).to.have.length(16);
    expect(markerAfter(keys(17), { ...keys(17), k0: '2' })).to.equal(NOW);
  });

  it('stays through a repair and a write of metadata, and dates a replacement', () => {
    expect(markerAfter({ a: 'edited' }, { a: '1' }, { marker: EARLIER, given: { a: '1' } })).to.equal(EARLIER);
    expect(markerAfter({ a: '1' }, { a: '1' }, { marker: EARLIER })).to.equal(EARLIER);
    expect(markerAfter({ a: '1' }, { a: '2' }, { marker: EARLIER, action: 'replace' })).to.equal(NOW);
  });

  it('is read by key, and a copy without it has the time of its creation', () => {
    const metadata = { name: 'app', creationTimestamp: CREATED, annotations: { [MARKER]: `${NOW},ab=${EARLIER}` } };
    expect(['ab', 'a', undefined].map((key) => changeTimeOf(metadata, key))).to.deep.equal([EARLIER, NOW, NOW]);
    expect(changeTimeOf({ ...metadata, annotations: {} }, 'a')).to.equal(CREATED);
  });
});
