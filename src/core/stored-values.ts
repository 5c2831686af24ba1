// How times and lists stand in a status.

/** A wait that began in the future, by an edit or another node's clock, would not end in time. */
export function timeBy(now: number, text: string | undefined): number | undefined {
  return text === undefined ? undefined : Math.min(Date.parse(text) || now, now);
}

export function textOf(time: number | undefined): string | undefined {
  return time === undefined ? undefined : new Date(time).toISOString();
}

export function orNothing<Item>(items: readonly Item[] | undefined): Item[] | undefined {
  return items?.length ? [...items] : undefined;
}
