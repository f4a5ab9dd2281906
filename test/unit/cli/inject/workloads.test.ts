import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { hasShimHook, longRunningContainers } from '../../../../src/model/pods.ts';
import { injectManifest } from '../../../../src/cli/inject/inject.ts';
import { SHIM } from '../../inject/pods.ts';
import { skip, workloadFiles } from './workloads.ts';

/** The containers that get the hook, and the warnings. */
const EXPECTED = {
  'argo-workflows': ['workflow-controller', ''],
  'aws-ebs-csi-driver': [
    'ebs-plugin csi-provisioner csi-attacher csi-snapshotter csi-resizer liveness-probe',
    'outside-credentials',
  ],
  'cert-manager': ['cert-manager-cainjector cert-manager-controller', ''],
  'cilium-operator': ['cilium-operator', 'acts-outside-api'],
  'cluster-autoscaler': ['cluster-autoscaler', 'acts-outside-api outside-credentials'],
  contour: ['contour', 'no-token'],
  'dragonfly-operator': ['kube-rbac-proxy manager', ''],
  'flux-source-controller': ['manager', ''],
  'ingress-nginx': ['controller', ''],
  'karmada-scheduler': ['', 'no-token outside-credentials'],
  keda: ['keda-operator', ''],
  'knative-serving': ['controller', ''],
  'kong-ingress-controller': ['ingress-controller', ''],
  'kube-controller-manager': ['', 'static-pod'],
  'kube-vip': ['kube-vip', 'acts-outside-api'],
  kubebuilder: ['manager', ''],
  linkerd: ['destination sp-validator policy', ''],
  metallb: ['', 'grace-too-short grace-too-short acts-outside-api'],
  patroni: ['', 'grace-too-short'],
  strimzi: ['strimzi-cluster-operator', ''],
};

const inject = (text: string, election?: string) => injectManifest(text, { shim: SHIM, election });

function hooked(text: string) {
  return parseAllDocuments(text)
    .map((document) => document.toJS()?.spec)
    .map((spec) => spec?.template?.spec ?? spec)
    .flatMap((spec) => (spec?.containers ? longRunningContainers(spec).filter(hasShimHook) : []))
    .map(({ name }) => name);
}

/** The printer empties a line of spaces, leaves one space before a comment, and spaces brackets its own way. Nothing else may change. */
const linesOf = (text: string) =>
  text.split('\n').map((line) =>
    line
      .replace(/^ +$/, '')
      .replace(/(\S) +#/, '$1 #')
      .replace(/[[{].*/, (flow) => flow.replaceAll(' ', '')),
  );

function linesLost(before: string, after: string) {
  const lines = linesOf(before);
  for (const line of linesOf(after)) if (line === lines[0]) lines.shift();
  return lines;
}

test('real workloads', { skip }, async (t) => {
  for (const { name, text: input } of workloadFiles) {
    await t.test(name, () => {
      const { text, warnings } = inject(input, 'pre-stop');
      const reasons = warnings.map(({ message }) => /\[([a-z-]+)\]$/.exec(message)?.[1]);
      assert.deepEqual([hooked(text).join(' '), reasons.join(' ')], EXPECTED[name]);
      assert.deepEqual(linesLost(input, text), []);
      assert.equal(inject(text).text, text);
      assert.equal(inject(input).text, input);
    });
  }
});
