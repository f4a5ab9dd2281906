/** Whether a cluster can mount the shim's image. That needs the API server, every kubelet and every runtime. */

/** What a Linux node says that it runs, such as `v1.35.0` and `containerd://2.1.0`. */
export interface NodeVersions {
  name: string;
  kubelet: string;
  runtime: string;
}

/** The first versions that mount an image so that a program in it can run. */
const RUNTIMES = new Map([
  ['containerd', [2, 1]],
  ['cri-o', [1, 33]],
]);

/** The oldest version of this runtime that will do. Undefined if none is known to. */
export function neededRuntime(runtime: string): number[] | undefined {
  return RUNTIMES.get(runtime.split(':')[0] ?? '');
}

/** Before this release they are behind a feature gate, which neither a node nor an API server shows. */
export function isOnByDefault(kubernetes: string): boolean {
  return isAtLeast(kubernetes, [1, 35]);
}

export function mountsImages({ kubelet, runtime }: NodeVersions): boolean {
  const needed = neededRuntime(runtime);
  return needed !== undefined && isAtLeast(runtime, needed) && isOnByDefault(kubelet);
}

export function isAtLeast(version: string, [major = 0, minor = 0]: number[]): boolean {
  const [, first, second] = /(\d+)\.(\d+)/.exec(version) ?? [];
  return Number(first) > major || (Number(first) === major && Number(second) >= minor);
}
