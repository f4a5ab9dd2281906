/** What runs beside an elector. Chaos and the differential test share it. */
import type { Json } from '../../lab/index.ts';

export const PROXY = 'kube-rbac-proxy';

export type Companion = 'proxy' | 'worker';

/** A well-known proxy that does nothing, or an unknown sidecar that writes for `lingers` seconds after the app's end. */
export function companion(kind: Companion, app: Json, lock: string, lingers: number): Json {
  const { image, imagePullPolicy, env } = app;
  const work = ['--style=worker', `--locks=${lock}`, `--renew-deadline=${lingers}s`, '--write-every=500ms'];
  const [name, args] = kind === 'proxy' ? [PROXY, ['--locks=']] : ['worker', work];
  return { name, image, imagePullPolicy, env, args: [...args, '--port=0'] };
}
