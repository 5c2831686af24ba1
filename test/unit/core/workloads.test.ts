import { expect } from 'chai';
import { healthOf } from '../../../src/core/workloads/health.ts';
import { predates, restartMark } from '../../../src/core/workloads/mark.ts';
import { usesAny } from '../../../src/core/workloads/usage.ts';
import { intentOf } from './fixtures.ts';

describe('whether a pod uses the changed key "a" of the Secret "app"', () => {
  const container = (fields) => ({ containers: [fields] });
  const env = (key, name = 'app') => ({ env: [{ valueFrom: { secretKeyRef: { name, key } } }] });
  const cases: [string, object, boolean][] = [
    ['a whole volume', { volumes: [{ secret: { secretName: 'app' } }] }, true],
    ['a volume of that key', { volumes: [{ secret: { secretName: 'app', items: [{ key: 'a' }] } }] }, true],
    ['a volume of another key', { volumes: [{ secret: { secretName: 'app', items: [{ key: 'b' }] } }] }, false],
    [
      'a projected volume',
      { volumes: [{ projected: { sources: [{ downwardAPI: {} }, { secret: { name: 'app' } }] } }] },
      true,
    ],
    [
      'a ConfigMap of the same name',
      { volumes: [{ configMap: { name: 'app' } }], ...container({ envFrom: [{ configMapRef: { name: 'app' } }] }) },
      false,
    ],
    ['envFrom', container({ envFrom: [{ secretRef: { name: 'app' } }] }), true],
    ['env of that key', container(env('a')), true],
    ['env of another key', container(env('b')), false],
    ['env of another Secret', container(env('a', 'other')), false],
    ['an init container', { initContainers: [env('a')] }, true],
    ['an image pull secret, which running pods do not need', { imagePullSecrets: [{ name: 'app' }] }, false],
  ];
  for (const [condition, pod, expected] of cases) {
    it(`${condition}: ${expected}`, () =>
      expect(usesAny(pod as any, { kind: 'Secret', namespace: 'a', name: 'app' }, ['a'])).to.equal(expected));
  }
});

describe('the health of a workload', () => {
  const done = { replicas: 2, updatedReplicas: 2, availableReplicas: 2, readyReplicas: 2 };
  const scheduled = { desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2 };
  const overdue = { conditions: [{ type: 'Progressing', reason: 'ProgressDeadlineExceeded' }] };
  const cases: [any, string, object, object, string][] = [
    ['Deployment', 'rolled out', {}, done, 'healthy'],
    ['Deployment', 'not yet observed', {}, { ...done, observedGeneration: 1 }, 'rolling'],
    ['Deployment', 'with an old pod left', {}, { ...done, replicas: 3 }, 'rolling'],
    ['Deployment', 'with too few new pods', {}, { ...done, replicas: 1, updatedReplicas: 1 }, 'rolling'],
    ['Deployment', 'with an unavailable pod', {}, { ...done, availableReplicas: 1 }, 'rolling'],
    ['Deployment', 'past its own deadline', {}, overdue, 'failed'],
    ['Deployment', 'past the deadline of an earlier generation', {}, { ...overdue, observedGeneration: 1 }, 'rolling'],
    ['Deployment', 'paused', { paused: true }, {}, 'exempt'],
    ['Deployment', 'scaled to zero', { replicas: 0 }, {}, 'exempt'],
    ['StatefulSet', 'rolled out', {}, done, 'healthy'],
    ['StatefulSet', 'half updated', {}, { ...done, updatedReplicas: 1 }, 'rolling'],
    [
      'StatefulSet',
      'updated down to its partition',
      { updateStrategy: { rollingUpdate: { partition: 1 } } },
      { ...done, updatedReplicas: 1 },
      'healthy',
    ],
    ['StatefulSet', 'with an unready pod', {}, { ...done, readyReplicas: 1 }, 'rolling'],
    ['StatefulSet', 'OnDelete', { updateStrategy: { type: 'OnDelete' } }, {}, 'exempt'],
    ['DaemonSet', 'rolled out', {}, scheduled, 'healthy'],
    ['DaemonSet', 'half updated', {}, { ...scheduled, updatedNumberScheduled: 1 }, 'rolling'],
    ['DaemonSet', 'with an unavailable pod', {}, { ...scheduled, numberAvailable: 1 }, 'rolling'],
    ['DaemonSet', 'OnDelete', { updateStrategy: { type: 'OnDelete' } }, {}, 'exempt'],
  ];
  for (const [kind, condition, spec, status, expected] of cases) {
    it(`a ${kind} ${condition}: ${expected}`, () => {
      const workload: any = {
        metadata: { generation: 2 },
        spec: { replicas: 2, ...spec },
        status: { observedGeneration: 2, ...status },
      };
      expect(healthOf(kind, workload).state).to.equal(expected);
    });
  }
});

describe('whether a pod template predates the restart for revision 2', () => {
  const intent = intentOf();
  const cases: [string, string | undefined, boolean][] = [
    ['no mark', undefined, true],
    ['the mark of revision 1', restartMark(intent, 1), true],
    ['the mark of revision 12', restartMark(intent, 12), true],
    ['its mark', restartMark(intent, 2), false],
    ['its mark from when it was pinned', restartMark({ ...intent, pinnedRevision: 2 }, 2), false],
    ["another CR's mark", restartMark(intentOf({}, 'other'), 1), false],
  ];
  for (const [what, mark, expected] of cases) {
    it(`is ${expected} with ${what}`, () => {
      expect(predates(mark, { owner: intent.owner, revision: 2 })).to.equal(expected);
    });
  }
});
