/** What a hooked container gains: the preStop command, the shim's folder and the shim's environment. */
import { SHIM_FOLDER, SHIM_NAME, SHIM_PATH } from '../../model/names.ts';
import type { Container, LifecycleHandler, PodSpec } from '../../model/kubernetes.ts';
import { hasShimHook, splitHook } from '../../model/pods.ts';
import { add, append, type PatchOperation, replace } from './patch.ts';

type HttpGet = NonNullable<LifecycleHandler['httpGet']>;

const SLEEP_FLAG = '--sleep=';
const HTTP_GET_FLAG = '--http-get=';

/** A pod has no UID or address yet at admission, so the shim gets them from the downward API. */
export const SHIM_ENV = {
  LEASE_HANDOFF_POD_UID: 'metadata.uid',
  LEASE_HANDOFF_POD_IP: 'status.podIP',
} as const;

const DEFAULT_GRACE_SECONDS = 30;

export function graceSeconds(spec: PodSpec): number {
  return spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS;
}

/** Why the shim could not run the container's own preStop as the kubelet would, with the remedy. */
export function whyNotWrappable(container: Container): string | undefined {
  const own = container.lifecycle?.preStop;
  if (!own) return undefined;
  if (own.tcpSocket) return 'remove tcpSocket, which always fails';
  // Wrapping an invalid handler would hide it from the API server's validation.
  const actions = [own.exec, own.httpGet, own.sleep].filter(Boolean);
  if (actions.length !== 1 || (own.exec && !own.exec.command?.length)) {
    return 'give it one of exec, httpGet and sleep';
  }
  if (own.sleep && own.sleep.seconds < 0) return 'sleep.seconds is negative';
  return own.httpGet ? whyNotCallable(container, own.httpGet) : undefined;
}

function whyNotCallable(container: Container, { host, port, scheme }: HttpGet): string | undefined {
  // The kubelet calls from the node and the shim from the pod, so a host would change its meaning.
  if (host) return 'remove httpGet.host';
  if (scheme && scheme !== 'HTTP' && scheme !== 'HTTPS') return 'httpGet.scheme must be HTTP or HTTPS';
  const number = portNumber(container, port) ?? 0;
  return number >= 1 && number <= 65535 ? undefined : 'httpGet.port is no port of the container';
}

/** Adds only what is missing, so that a container that has the hook already is not wrapped twice. */
export function hookContainer(container: Container, path: string, flags: string[]): PatchOperation[] {
  const shim = [SHIM_PATH, 'pre-stop', ...flags];
  const mounted = container.volumeMounts?.some(({ mountPath }) => mountPath === SHIM_FOLDER);
  const mounts = mounted ? [] : [{ name: SHIM_NAME, mountPath: SHIM_FOLDER, readOnly: true }];
  const needed: (keyof typeof SHIM_ENV)[] = ['LEASE_HANDOFF_POD_UID'];
  if (callsHttp(container)) needed.push('LEASE_HANDOFF_POD_IP');
  const env = needed
    .filter((name) => !container.env?.some((variable) => variable.name === name))
    .map((name) => ({ name, valueFrom: { fieldRef: { fieldPath: SHIM_ENV[name] } } }));
  return [
    ...append(`${path}/env`, container.env, env),
    ...append(`${path}/volumeMounts`, container.volumeMounts, mounts),
    ...(hasShimHook(container) ? refreshFlags : wrapPreStop)(container, `${path}/lifecycle`, shim),
  ];
}

function wrapPreStop(container: Container, path: string, shim: string[]): PatchOperation[] {
  if (!container.lifecycle) return [add(path, { preStop: { exec: { command: shim } } })];
  const own = container.lifecycle.preStop;
  if (!own) return [add(`${path}/preStop`, { exec: { command: shim } })];
  // The app's command stays in the hook's argv: in env or args, the kubelet would expand its $(VAR).
  if (own.exec) return [...shim, '--'].map((word, i) => add(`${path}/preStop/exec/command/${i}`, word));
  const command = [...shim, ownHookFlag(container, own)];
  return [replace(`${path}/preStop`, { exec: { command } })];
}

function ownHookFlag(container: Container, { httpGet, sleep }: LifecycleHandler): string {
  if (!httpGet) return `${SLEEP_FLAG}${sleep?.seconds ?? 0}`;
  // With the API server's defaults and order, so that a manifest gets the same hook as its pod would.
  const headers = (httpGet.httpHeaders ?? []).map(({ name, value }) => ({ name, value: value || '' }));
  const request = {
    path: httpGet.path || '/',
    port: portNumber(container, httpGet.port),
    scheme: httpGet.scheme || 'HTTP',
    httpHeaders: headers.length > 0 ? headers : undefined,
  };
  return `${HTTP_GET_FLAG}${JSON.stringify(request)}`;
}

/** The grace period or the wait may have been edited, or set by another webhook, since the hook was written. */
function refreshFlags(container: Container, path: string, shim: string[]): PatchOperation[] {
  const { shim: written, own } = splitHook(container);
  const command = `${path}/preStop/exec/command`;
  if (written.length !== shim.length) return [replace(command, [...shim, ...own])];
  return shim.flatMap((word, i) => (word === written[i] ? [] : [replace(`${command}/${i}`, word)]));
}

/** Gives a follower its own preStop back, once the pod no longer waits. Its mount and variables do no harm. */
export function unhookContainer(container: Container, path: string): PatchOperation[] {
  const preStop = ownHandler(splitHook(container).own);
  if (preStop) return [replace(`${path}/lifecycle/preStop`, preStop)];
  const others = Object.entries(container.lifecycle ?? {}).filter(([key]) => key !== 'preStop');
  return [replace(`${path}/lifecycle`, Object.fromEntries(others))];
}

function ownHandler([flag, ...command]: string[]): object | undefined {
  if (flag === '--') return { exec: { command } };
  if (flag?.startsWith(SLEEP_FLAG)) return { sleep: { seconds: Number(flag.slice(SLEEP_FLAG.length)) } };
  if (!flag?.startsWith(HTTP_GET_FLAG)) return undefined;
  try {
    return { httpGet: JSON.parse(flag.slice(HTTP_GET_FLAG.length)) as unknown };
  } catch {
    // The shim could not have made this request either.
    return undefined;
  }
}

function callsHttp(container: Container): boolean {
  const own = container.lifecycle?.preStop;
  return hasShimHook(container)
    ? Boolean(splitHook(container).own[0]?.startsWith(HTTP_GET_FLAG))
    : Boolean(own?.httpGet);
}

function portNumber(container: Container, port: number | string): number | undefined {
  return typeof port === 'number' ? port : container.ports?.find(({ name }) => name === port)?.containerPort;
}
