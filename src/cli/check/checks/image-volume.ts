/** Whether `shim.delivery: image-volume` works here. It needs the API server, the kubelet and the runtime. */
import { getsShim, shimVolumeOf } from '../../../inject/rules/delivery.ts';
import type { Api } from '../../../cluster/client/api.ts';
import { hasStatus } from '../../../cluster/client/errors.ts';
import { linuxNodes } from '../../../inject/auto-delivery.ts';
import {
  isAtLeast,
  isOnByDefault,
  neededRuntime,
  type NodeVersions,
} from '../../../inject/rules/image-volumes.ts';
import type { PodSpec } from '../../../model/kubernetes.ts';
import { failed, ok, type Verdict, warning } from '../runner.ts';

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
    return judgeNodes(await linuxNodes(api));
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return warning('the API server keeps image volumes, but you may not list the nodes', {
      remedy: 'Have somebody who may list nodes run check, to see that their runtime can mount an image.',
    });
  }
}

export function judgeNodes(nodes: NodeVersions[]): Verdict {
  const verdicts = nodes.map(judgeNode);
  return (
    verdicts.find((verdict) => verdict?.result === 'failed') ??
    verdicts.find(Boolean) ??
    ok('a dry-run pod came back with the hook and its image volume, which every node can mount')
  );
}

function judgeNode({ name, kubelet, runtime }: NodeVersions): Verdict | undefined {
  const needed = neededRuntime(runtime);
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
  if (isOnByDefault(kubelet)) return undefined;
  return warning(`node ${name} has kubelet ${kubelet}, in which image volumes are off by default`, {
    remedy:
      'See that every kubelet has the feature gate ImageVolume, or set shim.delivery to init-container.',
  });
}
