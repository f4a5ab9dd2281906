/**
 * What a spec shows that does not stop an injection: the hook will free nothing, or the pod acts where the fence cannot
 * stop it. Such a pod is handed over after exit. The controller, the webhook, `inject` and `status` share these rules.
 */
import { saidToActOutside } from '../../model/enrolment/enrol.ts';
import type { Settings } from '../../model/enrolment/settings.ts';
import type { Container, PodSpec, PodTemplate, Volume } from '../../model/kubernetes.ts';
import { longRunningContainers } from '../../model/pods.ts';
import type { Finding } from '../../model/reasons/index.ts';
import { hasSecretToken, hasToken, secretsOf } from './token.ts';

export function whyFutile(spec: PodSpec, { locks = [], container }: Settings, offline: boolean): Finding[] {
  const because = (detail: string): Finding[] => [{ reason: 'hook-futile', detail }];
  const other = locks.find(({ kind }) => kind !== 'Lease');
  if (other) return because(`${other.kind} ${other.name} is no Lease`);

  const containers = longRunningContainers(spec);
  const withToken = new Set(containers.filter((c) => hasToken(c, spec, offline)).map(({ name }) => name));
  const lost = locks.find((lock) => lock.container && !withToken.has(lock.container));
  if (lost) return because(`${lost.name}@${lost.container} names no container with the pod's token`);

  // If the settings name the electing container, it has been checked already. Otherwise any container may elect.
  const isNamed = container !== undefined || (locks.length > 0 && locks.every((lock) => lock.container));
  const unbound = !isNamed && containers.find((c) => hasSecretToken([c], spec));
  return unbound ? because(`if ${unbound.name} elects: its token, from a Secret, names no pod`) : [];
}

/** Why the fence would not stop the pod, as far as its spec shows. Its owner's word goes before any sign. */
export function whyUnfenceable(pod: PodTemplate, settings: Settings | undefined): Finding[] {
  const said = saidToActOutside(pod, settings);
  if (said === undefined) return outsideSigns(pod);
  return said ? [{ reason: 'acts-outside-api', detail: 'its settings say so' }] : [];
}

/** A slim pod has lost the parts of its spec that show the signs, and brings the answer instead. */
export function outsideSigns(pod: PodTemplate & { outsideSigns?: Finding[] }): Finding[] {
  return pod.outsideSigns ?? [...hostAccess(pod.spec), ...outsideCredentials(pod)];
}

/** What workload identity webhooks and charts set for the three large clouds. */
const CLOUD_VARIABLE =
  /^(AWS_(ROLE_ARN|ACCESS_KEY_ID|WEB_IDENTITY_TOKEN_FILE|CONTAINER_CREDENTIALS_FULL_URI)|GOOGLE_APPLICATION_CREDENTIALS|AZURE_(CLIENT_ID|FEDERATED_TOKEN_FILE))$/;

/** A mesh projects a token too, so not every audience is a sign. */
const CLOUD_AUDIENCE =
  /\.amazonaws\.com(\.cn)?$|^api:\/\/AzureADTokenExchange|\.svc\.id\.goog$|\/\/iam\.googleapis\.com\/|^sts\.aliyuncs\.com$/;

/** This matches inside a shell script too. The kubeconfigs for authentication and authorization write nothing. */
const OUTSIDE_FLAG =
  /(?:^|\s)(--?(?:csi-address|cloud-provider|use-service-account-credentials|(?!authentication|authorization)(?:[a-z][a-z-]{0,40}-)?kubeconfig))(?:=(?!false\b|""|'')\S|\s|$)/;

/** Finds signs that the pod can act on its node, where the fence has no effect. */
function hostAccess(spec: PodSpec): Finding[] {
  const containers = longRunningContainers(spec);
  const signs = [
    spec.hostNetwork && 'hostNetwork',
    spec.hostPID && 'hostPID',
    spec.volumes?.some((volume) => volume.hostPath) && 'hostPath',
    containers.some((c) => c.securityContext?.privileged) && 'privileged',
    containers.some(addsCapabilities) && 'added capabilities',
  ].filter(Boolean);
  return signs.length > 0 ? [{ reason: 'acts-outside-api', detail: signs.join(', ') }] : [];
}

/** Finds signs that the pod can act on a cloud, a storage system or another cluster, or here as another user. */
export function outsideCredentials({ spec }: PodTemplate): Finding[] {
  const containers = longRunningContainers(spec);
  const mounted = new Set(containers.flatMap((c) => c.volumeMounts ?? []).map(({ name }) => name));
  const [sign] = [
    ...containers.flatMap((c) => [...variableSigns(c), ...flagSigns(c)]),
    ...(hasSecretToken(containers, spec) ? ['a token from a Secret'] : []),
    ...(spec.volumes ?? []).filter(({ name }) => mounted.has(name)).flatMap(volumeSigns),
  ];
  return sign ? [{ reason: 'outside-credentials', detail: `it has ${sign}` }] : [];
}

/** Even restricted Pod Security allows NET_BIND_SERVICE. */
function addsCapabilities({ securityContext }: Container): boolean {
  return securityContext?.capabilities?.add?.some((name) => name !== 'NET_BIND_SERVICE') ?? false;
}

/** Charts set an empty KUBECONFIG to mean the pod's own token. */
function variableSigns({ env }: Container): string[] {
  return (env ?? [])
    .filter(({ name, value, valueFrom }) =>
      name === 'KUBECONFIG' ? (valueFrom ?? value) : CLOUD_VARIABLE.test(name),
    )
    .map(({ name }) => name);
}

function flagSigns({ command, args }: Container): string[] {
  return [...(command ?? []), ...(args ?? [])].flatMap((word) => OUTSIDE_FLAG.exec(word)?.[1] ?? []);
}

/** A spec does not show a Secret's type, so away from the usual path only its name or a key can tell. */
function volumeSigns(volume: Volume): string[] {
  const audiences = (volume.projected?.sources ?? []).map(
    (source) => source.serviceAccountToken?.audience ?? '',
  );
  if (audiences.some((audience) => CLOUD_AUDIENCE.test(audience))) return ["a cloud's projected token"];
  const words = secretsOf(volume).flatMap(({ name, items }) => [
    name,
    ...(items ?? []).map(({ key }) => key),
  ]);
  return words.flatMap(
    (word) => /\b(?:token|kubeconfig)\b/.exec(word ?? '')?.map((kind) => `a ${kind} from a Secret`) ?? [],
  );
}
