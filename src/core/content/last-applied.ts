import { parseJson } from '../../shared/api/json.ts';
import { isRecord } from '../../shared/api/schema.ts';
import { LAST_APPLIED, type Metadata } from '../../shared/kube/objects.ts';
import { type Content, contentOf } from './content.ts';

/** The data in kubectl's annotation, which holds the object as it was last applied. */
export function lastAppliedContent({ annotations }: Metadata): Content {
  const applied = parseJson(annotations?.[LAST_APPLIED]);
  const field = (name: string, encoding: BufferEncoding = 'utf8'): Record<string, string> => {
    const map = isRecord(applied) && isRecord(applied[name]) ? applied[name] : {};
    return Object.fromEntries(
      Object.entries(map).flatMap(([key, text]) =>
        typeof text === 'string' ? [[key, Buffer.from(text).toString(encoding)]] : [],
      ),
    );
  };
  const data = { ...field('data'), ...field('stringData', 'base64') };
  return contentOf({ metadata: { name: '' }, data, binaryData: field('binaryData') });
}
