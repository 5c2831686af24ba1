import { expect } from 'chai';
import fc from 'fast-check';
import { planCleanUp } from '../../../src/core/plan/leftover.ts';
import { released } from '../../../src/core/plan/marks.ts';
import { changedKeys, isWrite } from '../../../src/core/plan/verdict.ts';
import { ACCEPT_FROM, HOLD, MANAGED, OWNER, SOURCE } from '../../../src/shared/api/markers.ts';
import { intentOf, policyOf, Scene, SEED } from './fixtures.ts';

const DATA = { k: '1' };
const MERGE = { syncPolicy: { mode: 'merge' } };
const OVERWRITE = { conflictPolicy: 'overwrite' };
const CONSENT = { authorization: 'consent' };

/** A scene in which namespace `a` has the copy that this spec asks for, over whatever was there before. */
function withCopy(spec = {}, before?, policy?) {
  const scene = new Scene(['home', 'a', 'b']);
  if (before) scene.put('a', { data: before });
  scene.apply(scene.plan(intentOf(spec), DATA).targets[0]);
  const copy = new Scene(['home', 'a', 'b'], policy);
  copy.objects.set('a', scene.objects.get('a'));
  return copy;
}

const summary = (verdict) =>
  [verdict.action, verdict.reason ?? verdict.cause, verdict.damaged && 'damaged'].filter(Boolean).join(' ');

describe('the verdict on a target', () => {
  const stranger =
    (fields = {}) =>
    (scene) =>
      scene.put('a', { data: { theirs: 'x' }, ...fields });
  const edit = (change) => (scene) => change(scene.objects.get('a'));
  const release = edit((copy) => Object.assign(copy, { metadata: released(copy.metadata, intentOf().owner) }));
  const consenting = (scene) => scene.setNamespace('a', { annotations: { [ACCEPT_FROM]: 'x, ho*' } });
  const controller = { metadata: { ownerReferences: [{ kind: 'Certificate', name: 'c', controller: true }] } };
  const both =
    (...steps) =>
    (scene) =>
      steps.forEach((step) => step(scene));

  // Each starts from a copy that is in sync.
  const cases: [string, (scene: Scene) => unknown, object, string][] = [
    ['nothing has changed', () => {}, {}, 'none'],
    ['others have labelled it', edit((copy) => (copy.metadata.labels.theirs = 'x')), {}, 'none'],
    ['it is immutable and right', edit((copy) => (copy.immutable = true)), {}, 'none'],
    ['it is absent', (scene) => scene.objects.clear(), {}, 'create'],
    ['the filter has changed', () => {}, { syncPolicy: { keys: { exclude: ['k'] } } }, 'update'],
    ['copyMetadata has changed', () => {}, { copyMetadata: { labels: { a: 'b' } } }, 'update'],
    ['its data was edited under a right checksum', edit((copy) => (copy.data.k = '2')), {}, 'update damaged'],
    ['its label is gone', edit((copy) => delete copy.metadata.labels[MANAGED]), {}, 'update damaged'],
    ['its owner annotation is gone', edit((copy) => delete copy.metadata.annotations[OWNER]), {}, 'update damaged'],
    [
      'it is immutable and wrong',
      edit((copy) => Object.assign(copy, { immutable: true, data: {} })),
      {},
      'replace damaged',
    ],
    ['it is terminating', edit((copy) => (copy.metadata.deletionTimestamp = 'now')), {}, 'wait CopyTerminating'],
    ['it is held', edit((copy) => (copy.metadata.annotations[HOLD] = 'indefinitely')), {}, 'hold Held'],
    [
      'its hold has ended',
      edit((copy) => (Object.assign(copy, { data: {} }).metadata.annotations[HOLD] = '1969-01-01T00:00:00Z')),
      {},
      'update damaged',
    ],
    [
      'it has a hold that the webhook never saw',
      stranger({ metadata: { annotations: { [OWNER]: 'SharedResource/home/app', [HOLD]: 'indefinitely' } } }),
      {},
      'update damaged',
    ],
    [
      'it names another CR',
      edit((copy) => (copy.metadata.annotations[OWNER] = 'SecretMirror/a/app')),
      OVERWRITE,
      'conflict OwnedByOther',
    ],
    [
      "it is what is left of another source's copy",
      stranger({ metadata: { labels: { [MANAGED]: 'true' }, annotations: { [SOURCE]: 'x/y' } } }),
      {},
      'skip ConflictPolicySkip',
    ],
    ['it was released', release, {}, 'update'],
    [
      'it was released and edited',
      both(
        release,
        edit((copy) => (copy.data.k = '2')),
      ),
      {},
      'skip ConflictPolicySkip',
    ],
    ['a stranger is in the way', stranger(), {}, 'skip ConflictPolicySkip'],
    ['a stranger is in the way, under overwrite', stranger(), OVERWRITE, 'update'],
    ['a stranger is in the way, under merge', stranger(), MERGE, 'update'],
    ['a stranger has our key, under merge', stranger({ data: { k: '2' } }), MERGE, 'skip ConflictPolicySkip'],
    ['a controller owns it', stranger(controller), OVERWRITE, 'conflict OwnedByOther'],
    [
      'it is a source',
      both(stranger(), (scene) =>
        scene.readers.push({ ...intentOf(), sources: [{ kind: 'ConfigMap', namespace: 'a', name: 'app' }] }),
      ),
      OVERWRITE,
      'conflict TargetIsSource',
    ],
    ['the namespace has not consented', () => {}, CONSENT, 'wait ConsentMissing'],
    ['the namespace has consented', consenting, CONSENT, 'none'],
    [
      'consent meets a stranger, under overwrite',
      both(consenting, stranger()),
      { ...CONSENT, ...OVERWRITE },
      'skip ConflictPolicySkip',
    ],
    [
      'consent meets a stranger, under merge',
      both(consenting, stranger()),
      { ...CONSENT, ...MERGE },
      'skip ConflictPolicySkip',
    ],
  ];
  for (const [condition, arrange, spec, expected] of cases) {
    it(`${condition}: ${expected}`, () => {
      const scene = withCopy();
      arrange(scene);
      expect(scene.plan(intentOf(spec), DATA).targets.map(summary)).to.deep.equal([expected]);
    });
  }

  it("is that all is well after its own write, which under merge keeps others' keys", () => {
    const data = fc.dictionary(fc.constantFrom('a', 'b', 'c'), fc.constantFrom('1', '2'));
    fc.assert(
      fc.property(data, data, data, fc.boolean(), (theirs, first, second, merge) => {
        const intent = intentOf({ ...OVERWRITE, ...(merge && MERGE) });
        const scene = new Scene(['a']);
        scene.put('a', { data: theirs });
        for (const wanted of [first, second]) {
          const [verdict] = scene.plan(intent, wanted).targets;
          const before = scene.objects.get('a').data;
          if (!isWrite(verdict)) continue;
          scene.apply(verdict);
          const after = scene.objects.get('a').data;
          expect(changedKeys(verdict)).to.deep.equal(['a', 'b', 'c'].filter((key) => before[key] !== after[key]));
        }
        const untouched = Object.entries(theirs).filter(([key]) => merge && !(key in first));
        expect(scene.objects.get('a').data).to.deep.equal({ ...Object.fromEntries(untouched), ...second });
        expect(scene.plan(intent, second).targets[0].action).to.equal('none');
      }),
      SEED,
    );
  });
});

describe('a copy that is no longer wanted', () => {
  const DELETE = { deletionPolicy: 'delete' };
  const DROPPED = { targets: [{ namespace: 'b' }] };
  const required = policyOf({ REQUIRE_CONSENT: 'on' });
  const cases: [string, () => Scene, object, object | undefined, string[]][] = [
    ['dropped, under orphan', withCopy, DROPPED, DATA, ['release TargetDropped']],
    ['dropped, under delete', withCopy, { ...DROPPED, ...DELETE }, DATA, ['delete TargetDropped']],
    [
      'dropped, and joined',
      () => withCopy(MERGE, { theirs: 'x' }),
      { ...DROPPED, ...DELETE, ...MERGE },
      DATA,
      ['withdraw TargetDropped'],
    ],
    [
      'dropped, and joined though it was empty',
      () => withCopy(MERGE, {}),
      { ...DROPPED, ...DELETE },
      DATA,
      ['withdraw TargetDropped'],
    ],
    ['joined, and the mode has changed', () => withCopy(MERGE, { theirs: 'x' }), DELETE, DATA, ['release InTheWay']],
    ['without a source, under keep', withCopy, DELETE, undefined, []],
    ['without a source, under delete', withCopy, { onSourceMissing: 'delete' }, undefined, ['delete SourceMissing']],
    ['without consent, under delete', withCopy, { ...CONSENT, ...DELETE }, DATA, ['release ConsentWithdrawn']],
    ['named, where only REQUIRE_CONSENT objects', () => withCopy({}, undefined, required), DELETE, DATA, []],
    [
      'picked, where only REQUIRE_CONSENT objects',
      () => withCopy({}, undefined, required),
      { ...DELETE, targets: [{ namespace: 'a*' }] },
      DATA,
      ['linger ConsentMissing'],
    ],
  ];
  for (const [condition, arrange, spec, data, expected] of cases) {
    it(`${condition}: ${expected[0] ?? 'stays'}`, () =>
      expect(arrange().plan(intentOf(spec), data).leftovers.map(summary)).to.deep.equal(expected));
  }

  it('is left to the namespace controller in a terminating namespace', () => {
    const scene = withCopy();
    expect(planCleanUp(scene.inputs(intentOf(DELETE))).map(summary)).to.deep.equal(['delete OwnerDeleted']);
    scene.setNamespace('a', { deletionTimestamp: 'now' });
    expect(planCleanUp(scene.inputs(intentOf(DELETE)))).to.deep.equal([]);
  });
});
