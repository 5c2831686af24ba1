/** What V8 spends on a value besides its text: a header, and a slot in the list or map that holds it. */
const BYTES_PER_VALUE = 40;

/** One character beyond Latin-1 makes V8 spend two bytes on each character of the string. */
const WIDE = /[\u0100-\uffff]/;

function sizeOfText(text: string): number {
  return WIDE.test(text) ? 2 * text.length : text.length;
}

/** About how many bytes a value that was parsed from JSON takes in memory. */
export function sizeOf(value: unknown): number {
  if (typeof value === 'string') return BYTES_PER_VALUE + sizeOfText(value);
  let size = BYTES_PER_VALUE;
  // A stack and not recursion, since a CR that was stored without the webhook can nest to any depth.
  for (const pending = [value]; pending.length > 0; ) {
    const next = pending.pop();
    if (typeof next !== 'object' || next === null) continue;
    for (const key of Object.keys(next)) {
      const item: unknown = next[key as keyof object];
      size += BYTES_PER_VALUE + key.length;
      if (typeof item === 'string') size += sizeOfText(item);
      else pending.push(item);
    }
  }
  return size;
}
