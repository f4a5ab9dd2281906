/** Whether `shim.delivery: image-volume` works here. It needs the API server, the kubelet and the runtime. */
import { getsShim, shimVolumeOf } from '../../../inject/rules/delivery.ts';
import type { Api } from '../../../cluster/client/api.ts';
import { hasStatus } from '../../../cluster/client/errors.ts';
import { pathOf } from '../../../cluster/client/paths.ts';
import type { PodSpec } from '../../../model/kubernetes.ts';
import { failed, ok, type Verdict, warning } from '../runner.ts';

export interface NodeInfo {
  metadata: { name: string };
  status?: {
    nodeInfo?: { kubeletVersion?: string; containerRuntimeVersion?: string; operatingSystem?: string };
  };
}

/** The first versions that mount an image so that a program in it can run. */
const RUNTIMES = new Map([
  ['containerd', [2, 1]],
  ['cri-o', [1, 33]],
]);
const ON_BY_DEFAULT = [1, 35];

const REMEDY = 'Set shim.delivery to init-container, and recreate the pods that have the hook.';

/** `probe` is a pod as the API server would have stored it. */
export async function checkImageVolume(api: Api, probe: PodSpec): Promise<Verdict> {
  if (!getsShim(probe)) {
    const message =
      'the API server drops image volumes, so the hook has no shim and locks are released only after exit';
    return failed(message, { remedy: `${REMEDY} Or turn the feature gate ImageVolume on.`, settled: true });
  }
  // A replica that still has the old shim.delivery may have answered, so a later try can pass.
  if (!shimVolumeOf(probe)?.image)
    return failed('a dry-run pod came back with an init container, and no image volume');
  try {
    return judgeNodes(await api.list<NodeInfo>(pathOf({ apiVersion: 'v1', resource: 'nodes' })));
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return warning('the API server keeps image volumes, but you may not list the nodes', {
      remedy: 'Have somebody who may list nodes run check, to see that their runtime can mount an image.',
    });
  }
}

export function judgeNodes(nodes: NodeInfo[]): Verdict {
  const verdicts = nodes
    .filter(({ status }) => status?.nodeInfo?.operatingSystem !== 'windows')
    .map(judgeNode);
  return (
    verdicts.find((verdict) => verdict?.result === 'failed') ??
    verdicts.find(Boolean) ??
    ok('a dry-run pod came back with the hook and its image volume, which every node can mount')
  );
}

function judgeNode({ metadata: { name }, status }: NodeInfo): Verdict | undefined {
  const { kubeletVersion = '', containerRuntimeVersion: runtime = '' } = status?.nodeInfo ?? {};
  const needed = RUNTIMES.get(runtime.split(':')[0] ?? '');
  if (!needed) {
    return warning(`node ${name} runs ${runtime || 'a runtime'}, which is not known to mount images`, {
      remedy: REMEDY,
    });
  }
  if (!isAtLeast(runtime, needed)) {
    return failed(`node ${name} runs ${runtime}, so a pod with the hook cannot start there`, {
      remedy: `${REMEDY} Or upgrade the runtime to ${needed.join('.')}.`,
      settled: true,
    });
  }
  if (isAtLeast(kubeletVersion, ON_BY_DEFAULT)) return undefined;
  return warning(`node ${name} has kubelet ${kubeletVersion}, in which image volumes are off by default`, {
    remedy:
      'See that every kubelet has the feature gate ImageVolume, or set shim.delivery to init-container.',
  });
}

function isAtLeast(version: string, [major = 0, minor = 0]: number[]): boolean {
  const [, first, second] = /(\d+)\.(\d+)/.exec(version) ?? [];
  return Number(first) > major || (Number(first) === major && Number(second) >= minor);
}
