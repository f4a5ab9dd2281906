/**
 * Sets one node's clock off. Go reads the time without libc, and a time namespace cannot move the wall clock. So
 * this changes copies of the node's Go programs: the kubelet, containerd and its shim, the elector, and our shim.
 */
import { mkdirSync, mkdtempDisposableSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  cluster,
  CLUSTER_SCRIPT,
  electorLayer,
  exec,
  labPath,
  partOf,
  type Json,
  api,
  path,
  until,
} from '../lab/index.ts';
import { nodeOf } from './placement.ts';

export const CAN_SKEW = process.arch === 'x64';
/** The test elector, with the clock of whichever node it runs on. */
export const ELECTOR = 'lab.test/client-go:clock';

/** time.Now adds these seconds to the Unix time, since it counts from 1885. */
const SINCE_1885 = 2_682_288_000;
/** Just after that, it shifts the sum right by 33 bits to see whether it fits. */
const SHIFT = /[\x48\x49]\xc1[\xe8-\xef]\x21/;

/** A copy of a Go program for amd64, whose time.Now is ahead by so many seconds. */
function skewed(file: string, seconds: number): Buffer {
  const program = readFileSync(file);
  const constant = Buffer.alloc(4);
  constant.writeUInt32LE(SINCE_1885);
  const found = [];
  for (let at = -1; (at = program.indexOf(constant, at + 1)) >= 0;) {
    if (SHIFT.test(program.toString('latin1', at + 4, at + 24))) found.push(at);
  }
  if (found.length !== 1) throw new Error(`${file} has ${found.length} places that look like Go's time.Now`);
  program.writeUInt32LE(SINCE_1885 + seconds, found[0]);
  return program;
}

async function loadElector(layer: string, node = ''): Promise<void> {
  await exec(CLUSTER_SCRIPT, ['image', ELECTOR, layer, '/elector'], {
    env: { IMAGE_USER: '65532', IMAGE_NODE: node },
  });
}

/** The node should have no pods, since they would keep their clock. An offset of 0 puts it right. */
export async function setClock(node: string, seconds: number): Promise<void> {
  const folder = labPath(node.replace('node', 'bin'));
  rmSync(folder, { recursive: true, force: true });
  if (seconds !== 0) {
    mkdirSync(folder);
    for (const name of ['kubelet', 'containerd', 'containerd-shim-runc-v2']) {
      const file = (await cluster.run(['which', name])).trim();
      writeFileSync(join(folder, name), skewed(file, seconds), { mode: 0o755 });
    }
    const stock = await electorLayer();
    using layer = mkdtempDisposableSync(labPath('clock-'));
    writeFileSync(join(layer.path, 'elector'), skewed(join(stock, 'elector'), seconds), { mode: 0o755 });
    await loadElector(stock);
    await loadElector(layer.path, node);
  }

  const heartbeat = async (): Promise<string> =>
    (await api.get(path('leases', 'kube-node-lease', node))).spec.renewTime;
  await cluster.stop(partOf(node, 'kubelet'));
  await cluster.restart(partOf(node, 'containerd'));
  await cluster.on(node, ['ctr', '--address', labPath(`${partOf(node, 'containerd')}.sock`), 'version']);
  const last = await heartbeat();
  await cluster.start(partOf(node, 'kubelet'));
  await until(`a heartbeat of ${node} that is ${seconds} s off`, async () => {
    const time = await heartbeat();
    return time !== last && Math.abs(Date.parse(time) - Date.now() - seconds * 1000) < 2000;
  });
}

/** Our shim is copied into each pod, and does not run until the pod ends. This replaces that copy. */
export async function skewShim(pod: Json, seconds: number): Promise<void> {
  const shim = `/var/lib/kubelet/pods/${pod.metadata.uid}/volumes/kubernetes.io~empty-dir/lease-handoff-shim/shim`;
  const copy = labPath(`shim-${pod.metadata.uid}`);
  await cluster.on(nodeOf(pod), ['cp', shim, copy]);
  writeFileSync(copy, skewed(copy, seconds));
  await cluster.on(nodeOf(pod), ['mv', copy, shim]);
}
