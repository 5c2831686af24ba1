import { type Document, parseAllDocuments, Schema } from 'yaml';

/** kubectl follows YAML 1.1 in `yes`, `off` and `010`, though not in its dates and base-60 numbers. */
const OLD_SCALARS = new Schema({ schema: 'yaml-1.1' }).tags.filter(
  ({ tag, format }) => /:(bool|int)$/.test(tag) && format !== 'TIME',
);

/** YAML or JSON as kubectl reads it. The messages of a document's errors quote the text. */
export function parseDocuments(text: string): Document.Parsed[] {
  return parseAllDocuments(text, {
    schema: 'core',
    customTags: (tags) => [...OLD_SCALARS, ...tags],
    merge: true,
    // kubectl keeps the last of two equal keys, and the library's check takes quadratic time.
    uniqueKeys: false,
    prettyErrors: false,
    // Its warnings quote the text.
    logLevel: 'silent',
  });
}
