// Other replicators' annotations, as the last argument of a builder in objects.ts.
const prefixed =
  (prefix: string) =>
  (annotations: object, rest = {}) => ({
    metadata: {
      annotations: Object.fromEntries(Object.entries(annotations).map(([key, value]) => [prefix + key, value])),
      ...rest,
    },
  });

export const reflector = prefixed('reflector.v1.k8s.emberstack.com/');
export const replicator = prefixed('replicator.v1.mittwald.de/');
export const kubed = prefixed('kubed.appscode.com/');

export const reflectorPush = (annotations = {}) =>
  reflector({ 'reflection-allowed': 'true', 'reflection-auto-enabled': 'true', ...annotations });
