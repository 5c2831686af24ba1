/** What V8 spends on a value besides its text: a header, and a slot in the list or map that holds it. */
const BYTES_PER_VALUE = 40;

/** About how many bytes a value that was parsed from JSON takes in memory. */
export function sizeOf(value: unknown): number {
  let size = 0;
  for (const pending = [value]; pending.length > 0; size += BYTES_PER_VALUE) {
    const next = pending.pop();
    if (typeof next === 'string') size += next.length;
    else if (Array.isArray(next)) for (const item of next) pending.push(item);
    else if (typeof next === 'object' && next !== null) {
      for (const [key, item] of Object.entries(next)) {
        size += key.length;
        pending.push(item);
      }
    }
  }
  return size;
}
