import { expect } from 'chai';
import { healthOf } from '../../../src/core/workloads/health.ts';
import { predates, restartMark } from '../../../src/core/workloads/mark.ts';
import { usesChange, usesOf } from '../../../src/core/workloads/usage.ts';
import { documentOf, intentOf } from './fixtures.ts';

const addingA: any = { place: { name: 'app' }, payload: documentOf({ a: '1' }).content, keep: new Set() };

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
    it(`${condition}: ${expected}`, () => expect(usesChange(usesOf(pod as any, 'Secret'), addingA)).to.equal(expected));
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
    ['StatefulSet', 'with an unready pod', {}, { ...done, readyReplicas: 1, availableReplicas: 1 }, 'rolling'],
    [
      'StatefulSet',
      'with a pod that is ready, and not yet available',
      {},
      { ...done, availableReplicas: 1 },
      'rolling',
    ],
    [
      'StatefulSet',
      'whose partition leaves nothing to update',
      { updateStrategy: { rollingUpdate: { partition: 2 } } },
      done,
      'exempt',
    ],
    ['DaemonSet', 'that runs on no node', {}, { desiredNumberScheduled: 0 }, 'exempt'],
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

describe('the pod that a StatefulSet of three is stuck on', () => {
  const halfWay = { replicas: 3, readyReplicas: 2, currentReplicas: 2, currentRevision: 'a', updateRevision: 'c' };
  const cases: [string, object, object, string | undefined][] = [
    ['the highest, if the update stopped there', {}, halfWay, 'db-2'],
    ['the next, if the highest came up', {}, { ...halfWay, currentReplicas: 1 }, 'db-1'],
    [
      'the highest, if the template is the former one again',
      {},
      { ...halfWay, updateRevision: 'a', updatedReplicas: 2 },
      'db-2',
    ],
    ['counted from its first ordinal', { ordinals: { start: 5 } }, halfWay, 'db-7'],
    ['none, if the pod has been replaced', {}, { ...halfWay, updatedReplicas: 1 }, undefined],
    ['none, if all are ready', {}, { ...halfWay, readyReplicas: 3 }, undefined],
    ['none, if it replaces pods in parallel', { podManagementPolicy: 'Parallel' }, halfWay, undefined],
  ];
  for (const [which, spec, status, expected] of cases) {
    it(`is ${which}`, () => {
      const set: any = {
        metadata: { name: 'db', generation: 2 },
        spec: { replicas: 3, ...spec },
        status: { observedGeneration: 2, ...status },
      };
      expect(healthOf('StatefulSet', set).stuckPod).to.equal(expected);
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
    [
      'the mark of an earlier CR of its name',
      restartMark({ ...intent, owner: { ...intent.owner, uid: 'earlier' } }, 2),
      true,
    ],
    ["another CR's mark", restartMark(intentOf({}, 'other'), 1), false],
  ];
  for (const [what, mark, expected] of cases) {
    it(`is ${expected} with ${what}`, () => {
      expect(predates(mark, intent.owner, 2)).to.equal(expected);
    });
  }
});
