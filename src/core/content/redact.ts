import type { Content } from './content.ts';

/** Shorter texts turn up in ordinary messages, and blanking them there would itself give them away. */
const SHORTEST_SECRET = 6;
const MOST_LENGTH = 400;

/**
 * Makes a message from the API server fit to report. Another admission webhook's refusal may quote the Secret that
 * it refused, or its checksum.
 */
export function redact(message: string, content: Content | undefined): string {
  let text = message.replaceAll(/\b[0-9a-f]{64}\b/g, '[redacted]');
  for (const { value } of content?.type === undefined ? [] : content.entries.values()) {
    const plain = Buffer.from(value, 'base64').toString().trim();
    for (const form of [value, plain, JSON.stringify(plain).slice(1, -1)]) {
      if (form.length >= SHORTEST_SECRET) text = text.replaceAll(form, '[redacted]');
    }
  }
  return text.length > MOST_LENGTH ? `${text.slice(0, MOST_LENGTH)}...` : text;
}
