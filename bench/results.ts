export interface Result {
  measure: string;
  /** The product's median, and what it is compared with. */
  product: number;
  baseline?: number;
  unit: 'ms' | 's' | 'MiB' | 'requests' | 'cases' | 'ratio';
  /** The figure that the target is about: product over baseline if there is one, else the product's own. */
  figure: number;
  /** Unset for a figure that is only for information. */
  atMost?: number;
}

export function median(samples: readonly number[]): number {
  const sorted = samples.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

export async function timed(action: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await action();
  return performance.now() - start;
}

export function ratio(
  measure: string,
  product: number,
  baseline: number,
  atMost?: number,
  unit: Result['unit'] = 'ms',
): Result {
  return { measure, product, baseline, unit, figure: product / baseline, atMost };
}

export function amount(measure: string, product: number, unit: Result['unit'], atMost?: number): Result {
  return { measure, product, unit, figure: product, atMost };
}

/** A Markdown table, which reads well in a terminal too. */
export function tabulate(results: readonly Result[]): string {
  const show = (value: number | undefined, unit: string): string => {
    if (value === undefined) return '';
    return unit === 'ratio'
      ? value.toFixed(2)
      : `${value.toFixed(unit === 'ms' && value < 100 ? 1 : 0)}${unit === 'requests' || unit === 'cases' ? '' : ` ${unit}`}`;
  };
  const rows = results.map(({ measure, product, baseline, unit, figure, atMost }) => [
    measure,
    show(product, unit),
    show(baseline, unit),
    baseline === undefined ? '' : figure.toFixed(2),
    atMost === undefined ? '' : `${atMost} ${figure <= atMost ? 'met' : 'MISSED'}`,
  ]);
  const head = ['Measure', 'Propagator', 'Baseline', 'Ratio', 'At most'];
  const widths = head.map((title, column) => Math.max(title.length, ...rows.map((row) => row[column].length)));
  const line = (cells: string[]): string =>
    `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`;
  return [head, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n');
}
