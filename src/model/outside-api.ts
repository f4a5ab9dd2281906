/** The signs that a pod acts where the fence cannot stop it. */
import { saidToActOutside } from './enrolment/enrol.ts';
import type { Settings } from './enrolment/settings.ts';
import type { Container, PodSpec, PodTemplate, Volume } from './kubernetes.ts';
import { longRunningContainers } from './pods.ts';
import type { Finding } from './reasons/index.ts';
import { hasSecretToken, secretsOf } from './token.ts';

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
