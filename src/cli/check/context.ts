import type { Api } from '../../kube/api.ts';
import type { Install } from '../install.ts';

/** What the checks share. A check that reads what an earlier one found lists that one in `needs`. */
export interface Context {
  api: Api;
  /** Where the install is, or will be, if the user said so. */
  namespace?: string;
  /** Where to try a pod, if the user said so. */
  probeNamespace?: string;
  /** How to try the shim's image with a real pod. Without this, it is not tried. */
  pull?: { seconds: number; always: boolean };
  signal: AbortSignal;
  version?: string;
  install?: Install;
}

export function installOf({ install }: Context): Install {
  if (!install) throw new Error('no install was found');
  return install;
}
