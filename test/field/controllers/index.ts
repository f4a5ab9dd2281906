import type { Controller } from '../controller.ts';
import { cainjector, certManager } from './cert-manager.ts';
import { scheduler } from './kube-scheduler.ts';
import { kuberay } from './kuberay.ts';
import { kueue } from './kueue.ts';
import { reloader } from './reloader.ts';

export const CONTROLLERS: Controller[] = [certManager, cainjector, scheduler, kuberay, reloader, kueue];

/** The controllers with these names, or all if there is none. */
export function controllersNamed(names: string[]): Controller[] {
  const known = CONTROLLERS.map(({ name }) => name);
  const unknown = names.find((name) => !known.includes(name));
  if (unknown) throw new Error(`${unknown} is not one of ${known.join(', ')}.`);
  return CONTROLLERS.filter(({ name }) => names.length === 0 || names.includes(name));
}
