/**
 * Signs that a pod changes things where the fence cannot stop it, which makes after-exit the safer mode.
 * The webhook, `inject` and `status` share this list. It shapes warnings and advice, and never a release.
 */
import type { Container, PodSpec, PodTemplate, Volume } from '../../objects/kubernetes.ts';
import { longRunningContainers } from '../../objects/pods.ts';
import type { Finding } from '../../objects/reasons/index.ts';
import { hasSecretToken, secretsOf } from './token.ts';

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
