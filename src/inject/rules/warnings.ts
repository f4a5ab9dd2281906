/**
 * Warnings that do not stop an injection: the hook will free nothing, or the pod acts where the fence cannot stop
 * it, which makes after-exit safer. The webhook, `inject` and `status` share them. No release depends on them.
 */
import type { Settings } from '../../enrolment/rules/settings.ts';
import type { Container, PodSpec, PodTemplate, Volume } from '../../objects/kubernetes.ts';
import { longRunningContainers } from '../../objects/pods.ts';
import type { Finding } from '../../objects/reasons/index.ts';
import { hasSecretToken, hasToken, secretsOf } from './token.ts';

export function whyFutile(spec: PodSpec, { locks = [], container }: Settings, offline: boolean): Finding[] {
  const other = locks.find(({ kind }) => kind !== 'Lease');
  if (other) return [{ reason: 'hook-futile', detail: `${other.kind} ${other.name} is no Lease` }];

  const containers = longRunningContainers(spec);
  const withToken = new Set(containers.filter((c) => hasToken(c, spec, offline)).map(({ name }) => name));
  const lost = locks.find((lock) => lock.container && !withToken.has(lock.container));
  if (lost)
    return [
      {
        reason: 'hook-futile',
        detail: `${lost.name}@${lost.container} names no container with the pod's token`,
      },
    ];

  // The container in `container` has the pod's token, or there would be no hook.
  const isNamed = container !== undefined || (locks.length > 0 && locks.every((lock) => lock.container));
  const stranger = !isNamed && containers.find((c) => hasSecretToken(c, spec));
  if (!stranger) return [];
  return [
    { reason: 'hook-futile', detail: `if ${stranger.name} elects: its token, from a Secret, names no pod` },
  ];
}

/** What workload identity webhooks and charts set for the three large clouds. */
const CLOUD_VARIABLE =
  /^(AWS_(ROLE_ARN|ACCESS_KEY_ID|WEB_IDENTITY_TOKEN_FILE|CONTAINER_CREDENTIALS_FULL_URI)|GOOGLE_APPLICATION_CREDENTIALS|AZURE_(CLIENT_ID|FEDERATED_TOKEN_FILE))$/;

/** A mesh projects a token too, so not every audience is a sign. */
const CLOUD_AUDIENCE =
  /\.amazonaws\.com(\.cn)?$|^api:\/\/AzureADTokenExchange|\.svc\.id\.goog$|\/\/iam\.googleapis\.com\/|^sts\.aliyuncs\.com$/;

/** Also within a shell's script. The kubeconfigs for authentication and authorization serve only reviews. */
const OUTSIDE_FLAG =
  /(?:^|\s)(--?(?:csi-address|cloud-provider|use-service-account-credentials|(?!authentication|authorization)(?:[a-z][a-z-]{0,40}-)?kubeconfig))(?:=(?!false\b|""|'')\S|\s|$)/;

/** The pod can act on its node. */
export function actsOutsideApi(spec: PodSpec): Finding | undefined {
  const containers = longRunningContainers(spec);
  const signs = [
    spec.hostNetwork && 'hostNetwork',
    spec.hostPID && 'hostPID',
    spec.volumes?.some((volume) => volume.hostPath) && 'hostPath',
    containers.some((c) => c.securityContext?.privileged) && 'privileged',
    containers.some(addsCapabilities) && 'added capabilities',
  ].filter(Boolean);
  return signs.length > 0 ? { reason: 'acts-outside-api', detail: signs.join(', ') } : undefined;
}

/** The pod can act on a cloud, a storage system or another cluster, or on this one as somebody else. */
export function outsideCredentials({ spec }: PodTemplate): Finding[] {
  const containers = longRunningContainers(spec);
  const mounted = new Set(containers.flatMap((c) => c.volumeMounts ?? []).map(({ name }) => name));
  const [sign] = [
    ...containers.flatMap((c) => [...variableSigns(c), ...flagSigns(c)]),
    ...(containers.some((c) => hasSecretToken(c, spec)) ? ['a token from a Secret'] : []),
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
