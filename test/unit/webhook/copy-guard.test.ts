import { expect } from 'chai';
import { copyGuardRule } from '../../../src/webhook/rules/copy-guard.ts';
import { request } from './requests.ts';

const P = 'propagator.platform.dev/';
const OWNER = { apiVersion: 'secret.bebit.com/v1alpha1', kind: 'SecretMirror', name: 'db', uid: '1' };

const copy = ({ annotations = {}, metadata = {}, ...rest }: any = {}) => ({
  metadata: {
    name: 'db',
    labels: { [`${P}managed`]: 'true' },
    annotations: { [`${P}owner`]: 'SecretMirror/home/db', [`${P}source`]: 'vault/db', ...annotations },
    ownerReferences: [OWNER],
    ...metadata,
  },
  data: { a: '1' },
  ...rest,
});
const marked = (key, value, rest = {}) => copy({ annotations: { [P + key]: value }, ...rest });
const ownedBy = (...ownerReferences) => copy({ metadata: { ownerReferences } });
const EDIT = { data: { a: '2' } };
const [PAST, FUTURE] = ['2029-12-31T23:59:59Z', '2029-12-31T23:30:00-01:00'];

function decide(before, after, { user, ...context }: any = {}): any {
  const rule = copyGuardRule({
    productNamespace: 'propagator-system',
    protectCopies: true,
    authorize: async () => false,
    isTerminating: async () => false,
    clock: () => Date.parse('2030-01-01T00:00:00Z'),
    ...context,
  });
  return rule(request('Secret', after, before, user));
}
const MAY_UPDATE = { authorize: async () => true };
const account = (name) => ({ user: `system:serviceaccount:${name}` });

describe('the copy guard', () => {
  const rows: Record<string, [before: any, after: any, refusal?: string, context?: object]> = {
    'a changed value': [copy(), copy(EDIT), 'change its data'],
    'a key named __proto__ added': [copy(), copy({ data: JSON.parse('{"a":"1","__proto__":""}') }), 'change its data'],
    'a key moved to binaryData': [copy(), copy({ data: {}, binaryData: { a: '1' } }), 'change its data'],
    'immutable set to false': [copy(), copy({ immutable: false })],
    'share-with added': [copy(), marked('share-with', '*')],
    'the list of our keys narrowed': [copy(), marked('keys', '', EDIT), 'labels and annotations'],
    'merged, a key of theirs': [marked('keys', 'b'), marked('keys', 'b', EDIT)],
    'merged, a key of ours': [marked('keys', 'b,a'), marked('keys', 'b,a', EDIT), 'change its data'],
    'a key that a webhook added': [marked('added-keys', 'a'), marked('added-keys', 'a', EDIT)],
    "Helm's too, one marker removed": [marked('also-managed-by', 'Helm'), copy(), 'labels and annotations'],
    "a claim to be Helm's too": [copy(), marked('also-managed-by', 'Helm', EDIT), 'labels and annotations'],
    'an ownerReference removed': [copy(), ownedBy()],
    'blockOwnerDeletion changed': [copy(), ownedBy({ ...OWNER, blockOwnerDeletion: false })],
    'an ownerReference added': [copy(), ownedBy(OWNER, { ...OWNER, uid: '2' }), 'ownerReference'],
    'an ownerReference given another name': [copy(), ownedBy({ ...OWNER, name: 'absent' }), 'ownerReference'],
    'a deletion': [copy(), null, 'Change or delete the SecretMirror instead'],
    'a deletion of what we merged into and made': [marked('keys', 'a'), null, 'delete it'],
    'a deletion of what we joined': [marked('joined', 'true'), null],
    'a deletion in a terminating namespace': [copy(), null, undefined, { isTerminating: async () => true }],
    'a deletion of a copy that names no CR': [marked('owner', 'Pod/a/b'), null],
    'the syncer': [copy(), copy(EDIT), undefined, account('propagator-system:propagator-syncer')],
    "the syncer's name in another namespace": [
      copy(),
      copy(EDIT),
      'change its data',
      account('home:propagator-syncer'),
    ],
    'the garbage collector': [copy(), null, undefined, account('kube-system:generic-garbage-collector')],
    'the controller manager': [copy(), null, undefined, { user: 'system:kube-controller-manager' }],
    'an edit under a hold': [marked('hold', FUTURE), marked('hold', FUTURE, EDIT)],
    'an edit after a hold': [marked('hold', PAST), marked('hold', PAST, EDIT), 'change its data'],
    'an edit with a new hold, by right': [copy(), marked('hold', FUTURE, EDIT), undefined, MAY_UPDATE],
    'an edit with a new hold, without right': [copy(), marked('hold', FUTURE, EDIT), 'only someone who may'],
    'immutable under a hold': [marked('hold', FUTURE), marked('hold', FUTURE, { immutable: true }), 'immutable'],
    'a hold until 30 February': [copy(), marked('hold', '2031-02-30T00:00:00Z'), 'RFC 3339', MAY_UPDATE],
    'a hold without a time zone': [copy(), marked('hold', '2031-02-01T00:00:00'), 'RFC 3339', MAY_UPDATE],
    'unprotected, a hold carried to another CR': [
      marked('hold', FUTURE),
      copy({ annotations: { [`${P}hold`]: FUTURE, [`${P}owner`]: 'SecretMirror/other/db' } }),
      'may update SecretMirror other/db',
      { protectCopies: false },
    ],
    'unprotected, a hold smuggled in ahead of the label': [
      marked('hold', FUTURE, { metadata: { labels: {} } }),
      marked('hold', FUTURE),
      'only someone who may',
      { protectCopies: false },
    ],
  };
  for (const [condition, [before, after, refusal, context]] of Object.entries(rows)) {
    it(`${condition}, ${refusal ? 'denied' : 'allowed'}`, async () => {
      const decision = await decide(before, after, context);
      if (refusal) expect(decision.message).to.include(refusal);
      else expect(decision).to.deep.equal({ allowed: true });
    });
  }
});

describe('the copy guard, for an object that Helm manages too', () => {
  const helms = (rest?) => marked('also-managed-by', 'Helm', rest);
  for (const [condition, after, outcome] of [
    ['an edit', helms(EDIT), 'undo this change'],
    ['a replacement as a whole', { metadata: { name: 'db' }, ...EDIT }, 'undo this change'],
    ['a deletion', null, 'bring it back'],
  ] as any) {
    it(`${condition}, allowed with a warning`, async () => {
      const warnings = [`Propagator also writes this object, and may ${outcome}, for SecretMirror home/db`];
      expect(await decide(helms(), after)).to.deep.equal({ allowed: true, warnings });
    });
  }
});
