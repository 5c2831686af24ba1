import { expect } from 'chai';
import fc from 'fast-check';
import { nextOpening } from '../../../src/core/plan/windows.ts';
import { DAYS, type Window } from '../../../src/shared/api/intent.ts';
import { SEED } from './fixtures.ts';

const OPEN = 'open';
const daily = (start: string, end: string, timeZone?: string, days?: Window['days']) => ({
  start,
  end,
  timeZone,
  days,
});
const berlin = (start, end, days?) => daily(start, end, 'Europe/Berlin', days);

type Rows = Record<string, [window: Window, now: string, opens: string]>;

const FRIDAY_NIGHT = daily('22:00', '02:00', undefined, ['Fri']);

// 2026-06-05 is a Friday.
const TABLES: Record<string, Rows> = {
  'within a day': {
    'a moment before the start': [daily('09:00', '17:00'), '2026-06-05T08:59:59.999Z', '2026-06-05T09:00Z'],
    'at the start': [daily('09:00', '17:00'), '2026-06-05T09:00Z', OPEN],
    'a moment before the end': [daily('09:00', '17:00'), '2026-06-05T16:59:59.999Z', OPEN],
    'at the end': [daily('09:00', '17:00'), '2026-06-05T17:00Z', '2026-06-06T09:00Z'],
    'one minute long': [daily('23:58', '23:59'), '2026-06-05T23:58:30Z', OPEN],
    'at the end of a year': [daily('09:00', '17:00'), '2026-12-31T18:00Z', '2027-01-01T09:00Z'],
    'before a leap day': [daily('09:00', '17:00'), '2028-02-28T18:00Z', '2028-02-29T09:00Z'],
  },
  'at midnight': {
    'ending then, just before': [daily('22:00', '00:00'), '2026-06-05T23:59:59Z', OPEN],
    'ending then, on the stroke': [daily('22:00', '00:00'), '2026-06-06T00:00Z', '2026-06-06T22:00Z'],
    'starting then, just before': [daily('00:00', '01:00'), '2026-06-05T23:59:59Z', '2026-06-06T00:00Z'],
    'crossing it, on the stroke': [daily('22:00', '02:00'), '2026-06-06T00:00Z', OPEN],
    'crossing it, at the end': [daily('22:00', '02:00'), '2026-06-06T02:00Z', '2026-06-06T22:00Z'],
    'an end equal to the start': [daily('09:00', '09:00'), '2026-06-05T08:59Z', OPEN],
  },
  'on some days': {
    'weekdays, on Friday night': [
      daily('09:00', '17:00', 'UTC', DAYS.slice(0, 5)),
      '2026-06-05T20:00Z',
      '2026-06-08T09:00Z',
    ],
    'Friday night, early on Saturday': [FRIDAY_NIGHT, '2026-06-06T01:00Z', OPEN],
    'Friday night, early on Friday': [FRIDAY_NIGHT, '2026-06-05T01:00Z', '2026-06-05T22:00Z'],
    'Friday night, just over': [FRIDAY_NIGHT, '2026-06-06T02:00Z', '2026-06-12T22:00Z'],
    'all of Sunday, at its last minute': [daily('00:00', '00:00', 'UTC', ['Sun']), '2026-06-07T23:59Z', OPEN],
    'all of Sunday, on Monday': [daily('00:00', '00:00', 'UTC', ['Sun']), '2026-06-08T00:00Z', '2026-06-14T00:00Z'],
    'Saturday in Auckland, on Friday in UTC': [
      daily('09:00', '10:00', 'Pacific/Auckland', ['Sat']),
      '2026-06-05T21:30Z',
      OPEN,
    ],
    'Friday in Honolulu, on Saturday in UTC': [
      daily('20:00', '21:00', 'Pacific/Honolulu', ['Fri']),
      '2026-06-06T06:30Z',
      OPEN,
    ],
  },
  'when the clocks skip from 02:00 to 03:00': {
    'a start later that day': [berlin('09:00', '17:00'), '2026-03-28T18:00+01:00', '2026-03-29T09:00+02:00'],
    'a start in that hour': [berlin('02:30', '04:00'), '2026-03-29T01:00+01:00', '2026-03-29T03:00+02:00'],
    'a start as that hour begins': [berlin('02:00', '04:00'), '2026-03-29T01:00+01:00', '2026-03-29T03:00+02:00'],
    'an end in that hour, just before': [berlin('01:00', '02:30'), '2026-03-29T01:59+01:00', OPEN],
    'an end in that hour, just after': [berlin('01:00', '02:30'), '2026-03-29T03:00+02:00', '2026-03-30T01:00+02:00'],
    'both in that hour': [berlin('02:10', '02:50'), '2026-03-29T01:00+01:00', '2026-03-30T02:10+02:00'],
    'both in that hour, on Sundays': [
      berlin('02:10', '02:50', ['Sun']),
      '2026-03-22T03:00+01:00',
      '2026-04-05T02:10+02:00',
    ],
  },
  'when the clocks go back from 03:00 to 02:00': {
    'a start later that day': [berlin('09:00', '17:00'), '2026-10-24T18:00+02:00', '2026-10-25T09:00+01:00'],
    'a start in that hour': [berlin('02:30', '04:00'), '2026-10-25T01:00+02:00', '2026-10-25T02:30+02:00'],
    'a start in that hour, before it comes again': [berlin('02:30', '04:00'), '2026-10-25T02:10+01:00', OPEN],
    'an end in that hour, before it first comes': [berlin('01:00', '02:30'), '2026-10-25T02:29+02:00', OPEN],
    'an end in that hour, before it comes again': [
      berlin('01:00', '02:30'),
      '2026-10-25T02:10+01:00',
      '2026-10-26T01:00+01:00',
    ],
    'both in that hour, the second time': [
      berlin('02:10', '02:50'),
      '2026-10-25T02:20+01:00',
      '2026-10-26T02:10+01:00',
    ],
    'an end at 03:00, in the repeated hour': [berlin('01:00', '03:00'), '2026-10-25T02:59+01:00', OPEN],
  },
  'in an unusual zone': {
    'half an hour off': [daily('09:00', '17:00', 'Asia/Kolkata'), '2026-06-05T03:00Z', '2026-06-05T03:30Z'],
    'three quarters of an hour off': [
      daily('09:00', '17:00', 'Asia/Kathmandu'),
      '2026-06-05T03:00Z',
      '2026-06-05T03:15Z',
    ],
    'clocks that skip half an hour': [
      daily('02:15', '04:00', 'Australia/Lord_Howe'),
      '2026-10-04T01:00+10:30',
      '2026-10-04T02:30+11:00',
    ],
    'clocks that skip midnight': [
      daily('00:00', '02:00', 'America/Santiago'),
      '2024-09-07T12:00-04:00',
      '2024-09-08T01:00-03:00',
    ],
    'a calendar that skipped a day': [
      daily('09:00', '17:00', 'Pacific/Apia'),
      '2011-12-29T18:00-10:00',
      '2011-12-31T09:00+14:00',
    ],
  },
};

for (const [title, rows] of Object.entries(TABLES)) {
  describe(`a window ${title}`, () => {
    for (const [condition, [window, now, opens]] of Object.entries(rows)) {
      it(`${condition}, ${opens === OPEN ? 'open' : `opens at ${opens}`}`, () => {
        expect(new Date(nextOpening(window, Date.parse(now)))).to.deep.equal(new Date(opens === OPEN ? now : opens));
      });
    }
  });
}

describe('any window', () => {
  const [STEP_MS, DAY_MS] = [15 * 60_000, 86_400_000];
  /** Each with the days on which its clocks change. */
  const ZONES = {
    UTC: ['2024-02-29'],
    'Asia/Kathmandu': ['2024-12-31'],
    'Europe/Berlin': ['2024-03-31', '2024-10-27'],
    'America/St_Johns': ['2024-03-10', '2024-11-03'],
    'America/Santiago': ['2024-04-07', '2024-09-08'],
    'America/Havana': ['2024-03-10', '2024-11-03'],
    'America/Nuuk': ['2024-03-31', '2024-10-27'],
    'Australia/Lord_Howe': ['2024-04-07', '2024-10-06'],
    'Pacific/Chatham': ['2024-04-07', '2024-09-29'],
    'Antarctica/Troll': ['2024-03-31', '2024-10-27'],
  };
  const textOf = (steps: number) => new Date(steps * STEP_MS).toISOString().slice(11, 16);

  /** Watches the zone's clock a quarter of an hour at a time. A reading counts only when it is first reached. */
  function byWatchingTheClock(timeZone: string, days: string[], start: number, end: number, now: number) {
    const clock = new Intl.DateTimeFormat('sv-SE', { timeZone, dateStyle: 'short', timeStyle: 'short' });
    const length = (end > start ? end - start : end - start + 96) * STEP_MS;
    let reading = 0;
    for (let time = now - (now % STEP_MS) - 12 * STEP_MS; ; time += STEP_MS) {
      reading = Math.max(reading, Date.parse(`${clock.format(time).replace(' ', 'T')}Z`));
      const sinceStart = (reading - start * STEP_MS) % DAY_MS;
      const day = new Date(reading - sinceStart).toUTCString().slice(0, 3);
      if (time + STEP_MS > now && sinceStart < length && days.includes(day)) return Math.max(time, now);
    }
  }

  it('around a change of clocks, it opens when a watcher of the clock would say', () => {
    const changes = Object.entries(ZONES).flatMap(([zone, dates]) => dates.map((date) => ({ zone, date })));
    // Mostly at night, when clocks change.
    const quarter = fc.oneof(fc.nat(95), fc.nat(16), fc.integer({ min: 88, max: 95 }));
    const days = fc.oneof(fc.constant([...DAYS]), fc.subarray([...DAYS], { minLength: 1 }));
    const seconds = fc.noBias(fc.integer({ min: -86_400, max: 43_200 }));
    fc.assert(
      fc.property(
        fc.constantFrom(...changes),
        days,
        quarter,
        quarter,
        seconds,
        ({ zone, date }, on, start, end, offset) => {
          const now = Date.parse(date) + offset * 1000;
          expect(new Date(nextOpening(daily(textOf(start), textOf(end), zone, on), now))).to.deep.equal(
            new Date(byWatchingTheClock(zone, on, start, end, now)),
          );
        },
      ),
      { ...SEED, numRuns: 1500 },
    );
  });
});
