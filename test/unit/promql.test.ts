import { expect } from 'chai';
import { assumedPolicy } from '../../src/cli/cluster/installation.ts';
import { Environment } from '../../src/shared/environment.ts';
import { rangeSecondsOf } from '../../src/shared/promql.ts';

describe('how far back a query looks', () => {
  for (const [query, seconds] of [
    ['up{namespace="${namespace}"}', 0],
    ['rate(a[1m])', 60],
    ['rate(a[1h30m])', 5400],
    ['rate(a[1y1w1d])', 373 * 86_400],
    ['rate(a[1s500ms])', 2],
    ['rate(a[ 90 ])', 90],
    ['rate(a[5m]) / rate(b[1m])', 300],
    ['sum(rate(a[1m])) / sum(rate(b[5m]))', 300],
    ['max_over_time(a[5m:30s])', 300],
    ['max_over_time(rate(a[1m])[5m:])', 360],
    ['max_over_time((rate(a[2m]) / rate(b[1m]))[5m:30s])', 420],
    ['max_over_time(deriv(rate(a[1m])[2m:])[3m:])', 360],
    ['max_over_time(sum(rate(a[1m])) by (pod) [5m:])', 360],
    ['max_over_time(sum without (pod) (rate(a[1m]))[5m:])', 360],
    ['rate(a[4m]) + max_over_time({job="b"}[5m:])', 300],
    ['a offset 10m', 600],
    ['rate(a[1m] OFFSET 1h)', 3660],
    ['rate(a[1m] offset -1h)', 60],
    ['rate(a[1m] @ end() offset 1m)', 120],
    ['max_over_time(rate(a[1m] offset 1m)[5m:] offset 1m)', 480],
    ['rate(a[5m]) - b offset 1m', 300],
    ['kafka_offset - offset_lag - job:offset:5m', 0],
    ['rate(a{path=~"/x[9h]}\\"[9h]", b=\'[9h] offset 9h\', c=`\\`}[1m])', 60],
    ['label_replace(a, "b", "#", "c", "[9h]") + rate(d[1m]) # it\'s not [9h]\n + e', 60],
    ['rate(a[1m]) + (', 60],
  ] as const) {
    it(`${JSON.stringify(query)}, ${seconds} s`, () => expect(rangeSecondsOf(query)).to.equal(seconds));
  }

  it('is in the policy by name, if the queries are known', () => {
    const rangesOf = (variables) => assumedPolicy(new Environment(variables)).metricRangeSeconds;
    expect(rangesOf({ METRIC_QUERIES: '{"errors":"rate(a[2m])","up":"up"}' })).to.deep.equal({ errors: 120, up: 0 });
    expect(rangesOf({})).to.deep.equal({});
  });
});
