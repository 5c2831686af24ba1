/** Undefined if it is not JSON. The parser's own message quotes the text, which may be secret. */
export function parseJson(text: string | undefined, reviver?: Parameters<typeof JSON.parse>[1]): unknown {
  try {
    return text === undefined ? undefined : JSON.parse(text, reviver);
  } catch {
    return undefined;
  }
}
