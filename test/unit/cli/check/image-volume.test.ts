import assert from 'node:assert/strict';
import { test } from 'node:test';
import { judgeNodes } from '../../../../src/cli/check/checks/image-volume.ts';

const node = (runtime: string, kubelet = 'v1.35.0') => ({ name: 'n', kubelet, runtime });
const good = node('containerd://2.1.0');

for (const [name, nodes, result] of [
  ['containerd 2.1 and CRI-O 1.35', [good, node('containerd://2.10.1-k3s1'), node('cri-o://1.35.0')], 'ok'],
  ['a kubelet that needs the gate', [good, node('containerd://2.1.0', 'v1.34.3-eks-1')], 'warning'],
  ['an unknown runtime', [node('docker://27.0.1')], 'warning'],
  ['one old runtime, after a warning', [good, node('docker://27.0.1'), node('containerd://2.0.5')], 'failed'],
] as const) {
  test(`image volumes with ${name}: ${result}`, () => assert.equal(judgeNodes([...nodes]).result, result));
}
