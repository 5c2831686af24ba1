// How far back a PromQL query looks. This is no full parser: Prometheus says whether a query is valid.

const SECONDS_IN: Readonly<Record<string, number>> = {
  ms: 0.001,
  s: 1,
  m: 60,
  h: 3600,
  d: 86_400,
  w: 604_800,
  y: 31_536_000,
};

const STRING = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`/.source;
/** Brackets mean nothing in these. */
const STRING_OR_COMMENT = new RegExp(`${STRING}|#.*`, 'g');
/** These can stand between an expression and its range or offset, and do not begin another expression. */
const MODIFIER = /\{[^}]*\}|\b(?:by|without)\s*\([^)]*\)|@\s*(?:(?:start|end)\s*\(\s*\)|[-+]?[\w.]+)/gi;
const TOKEN = /\[(?<range>[^\]:]*)[^\]]*\]|offset\b\s*(?<offset>\([^)]*\)|[-+]?\s*\d[\w.]*)|[\w:.]+|\S/gi;

/** Of a duration such as 1h30m. A number without a unit is seconds. */
function secondsOf(duration: string): number {
  const parts = [...duration.matchAll(/(\d+(?:\.\d+)?)(ms|[smhdwy])?/g)];
  return parts.reduce((sum, [, count, unit = 's']) => sum + Number(count) * (SECONDS_IN[unit] ?? 1), 0);
}

/** The longest range, with the subqueries around it and every offset on top. In whole seconds, and 0 without any. */
export function rangeSecondsOf(query: string): number {
  const bare = query.replaceAll(STRING_OR_COMMENT, ' ').replaceAll(MODIFIER, ' ');
  // `latest` is of the expression that a range or an offset would apply to, and `longest` of those before it.
  let [longest, latest] = [0, 0];
  const outer: number[] = [];
  for (const { 0: token, groups: { range, offset } = {} } of bare.matchAll(TOKEN)) {
    if (range !== undefined) latest += secondsOf(range);
    // A negative offset looks ahead.
    else if (offset !== undefined) latest += /^\(?\s*-/.test(offset) ? 0 : secondsOf(offset);
    else if (token === ')') [longest, latest] = [outer.pop() ?? 0, Math.max(longest, latest)];
    else {
      [longest, latest] = [Math.max(longest, latest), 0];
      if (token === '(') {
        outer.push(longest);
        longest = 0;
      }
    }
  }
  return Math.ceil(Math.max(longest, latest, ...outer));
}
