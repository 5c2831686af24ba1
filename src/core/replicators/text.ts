const SPACE = /\p{White_Space}/u;

/** Trims as Go and .NET do. JavaScript's own trim would also take a byte order mark, and leave U+0085. */
export function trim(text: string): string {
  let [start, end] = [0, text.length];
  while (start < end && SPACE.test(text.charAt(start))) start++;
  while (end > start && SPACE.test(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}
