import { expect } from 'chai';
import { deploymentToolOf } from '../../../src/shared/api/other-tools.ts';

const HELM_LABEL = { 'app.kubernetes.io/managed-by': 'Helm' };
const RELEASE = { 'meta.helm.sh/release-name': 'app' };
const PUSHED = { 'replicator.v1.mittwald.de/replicated-at': 'now' };

describe('the tool that manages an object', () => {
  for (const [condition, labels, annotations, tool] of [
    ['with no marks', {}, {}, undefined],
    ["with Helm's label", HELM_LABEL, {}, 'Helm'],
    ['that is a hook', {}, { 'helm.sh/hook': 'pre-install' }, 'Helm'],
    ["in Flux's Helm release", { ...HELM_LABEL, 'helm.toolkit.fluxcd.io/name': 'app' }, RELEASE, 'Flux'],
    ['with only the instance label', { 'app.kubernetes.io/instance': 'app' }, {}, 'Argo CD'],
    ["that kubed copied from Helm's", HELM_LABEL, { ...RELEASE, 'kubed.appscode.com/origin': '{}' }, undefined],
    ["that the replicator pushed from Helm's", HELM_LABEL, PUSHED, undefined],
    ["of Helm's that the replicator pushed into", {}, { ...RELEASE, ...PUSHED }, 'Helm'],
    ["of Helm's that pulls", HELM_LABEL, { ...PUSHED, 'replicator.v1.mittwald.de/replicate-from': 'a/b' }, 'Helm'],
  ] as any) {
    it(`${condition} is ${tool ?? 'none'}`, () =>
      expect(deploymentToolOf({ name: 'db', labels, annotations })).to.equal(tool));
  }
});
