export function isGlob(text: string): boolean {
  return text.includes('*') || text.includes('?');
}

const STAR = 0x2a;
const ANY = 0x3f;

/** By character code, where one text has that character: bit `n % 32` of word `n / 32` stands for position `n`. */
type Masks = (number[] | undefined)[];

function maskOf(text: string, code: number): number[] {
  const mask = Array<number>((text.length >> 5) + 2).fill(0);
  for (let at = 0; at < text.length; at++) {
    if (text.charCodeAt(at) === code) mask[at >> 5] = (mask[at >> 5] ?? 0) | (1 << at);
  }
  return mask;
}

/** Like indexOf, for a segment with `?`, which may be found to run past the end. Tries 32 starts at a time. */
function indexOfWild(text: string, segment: string, from: number, masks: Masks): number {
  for (let first = from; first + segment.length <= text.length; first += 32) {
    let starts = -1;
    for (let offset = 0; offset < segment.length && starts !== 0; offset++) {
      const code = segment.charCodeAt(offset);
      if (code === ANY) continue;
      masks[code] ??= maskOf(text, code);
      const word = (first + offset) >> 5;
      const bit = (first + offset) & 31;
      // Two shifts, because a shift by 32 does nothing.
      starts &= ((masks[code][word] ?? 0) >>> bit) | (((masks[code][word + 1] ?? 0) << 1) << (31 - bit));
    }
    if (starts !== 0) return first + 31 - Math.clz32(starts & -starts);
  }
  return -1;
}

function fits(wanted: number, found: number): boolean {
  return wanted === found || wanted === ANY;
}

/**
 * Tenants write these globs, so this never backtracks. What comes before the first `*` and after the last has only one
 * place. Each segment between takes its leftmost place, which leaves the most room for the rest.
 */
function matches(glob: string, text: string, masks: Masks): boolean {
  let start = 0;
  for (; start < glob.length && glob.charCodeAt(start) !== STAR; start++) {
    if (start === text.length || !fits(glob.charCodeAt(start), text.charCodeAt(start))) return false;
  }
  if (start === glob.length) return start === text.length;

  let lastStar = glob.length - 1;
  let end = text.length;
  for (; glob.charCodeAt(lastStar) !== STAR; lastStar--) {
    if (--end < start || !fits(glob.charCodeAt(lastStar), text.charCodeAt(end))) return false;
  }

  for (let at = start + 1; at < lastStar; at++) {
    if (glob.charCodeAt(at) === STAR) continue;
    const segment = glob.slice(at, glob.indexOf('*', at));
    const found = segment.includes('?') ? indexOfWild(text, segment, start, masks) : text.indexOf(segment, start);
    start = found + segment.length;
    if (found < 0 || start > end) return false;
    at += segment.length;
  }
  return true;
}

/** Whether a glob of `*` and `?` matches the whole text. */
export function matchesGlob(glob: string, text: string): boolean {
  return matches(glob, text, []);
}

export function matchesAnyGlob(globs: readonly string[], text: string): boolean {
  const masks: Masks = [];
  return globs.some((glob) => matches(glob, text, masks));
}

export function globNarrows(glob: string): boolean {
  return /[^*?]/.test(glob);
}
