/**
 * The fields of Kubernetes objects that decisions read, as JSON on the wire. The client's own models do
 * not fit: they hold Dates, and a round trip through them drops unknown fields.
 */

export type StringMap = Record<string, string>;

export interface Metadata {
  name?: string;
  generateName?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
  finalizers?: string[];
  labels?: StringMap;
  annotations?: StringMap;
  ownerReferences?: OwnerReference[];
  managedFields?: { manager?: string; operation?: string; fieldsV1?: Record<string, unknown> }[];
}

/** An object that the API server has stored. */
export interface Stored {
  metadata: Metadata & { name: string; uid: string; resourceVersion: string };
}

export interface Namespaced {
  metadata: Stored['metadata'] & { namespace: string };
}

export interface LifecycleHandler {
  exec?: { command?: string[] };
  httpGet?: {
    host?: string;
    port: number | string;
    path?: string;
    scheme?: string;
    httpHeaders?: { name: string; value: string }[];
  };
  sleep?: { seconds: number };
  tcpSocket?: object;
}

export interface SecurityContext {
  runAsUser?: number;
  runAsGroup?: number;
  runAsNonRoot?: boolean;
  seLinuxOptions?: object;
  seccompProfile?: { type: string };
  appArmorProfile?: { type: string };
  allowPrivilegeEscalation?: boolean;
  readOnlyRootFilesystem?: boolean;
  privileged?: boolean;
  capabilities?: { add?: string[]; drop?: string[] };
}

export interface Resources {
  requests?: Record<string, string | number>;
  limits?: Record<string, string | number>;
}

/** One entry of a LimitRange's `spec.limits`. The API server has derived the defaults from `min` and `max`. */
export interface LimitRangeItem {
  type: string;
  min?: StringMap;
  default?: StringMap;
  defaultRequest?: StringMap;
}

export interface Probe {
  terminationGracePeriodSeconds?: number;
}

export interface Container {
  name: string;
  image?: string;
  imagePullPolicy?: string;
  command?: string[];
  args?: string[];
  restartPolicy?: string;
  restartPolicyRules?: object[];
  env?: { name: string; value?: string; valueFrom?: { fieldRef?: { fieldPath: string } } }[];
  ports?: { name?: string; containerPort: number; hostPort?: number }[];
  volumeMounts?: { name: string; mountPath: string }[];
  volumeDevices?: { name: string; devicePath: string }[];
  lifecycle?: { preStop?: LifecycleHandler };
  livenessProbe?: Probe;
  startupProbe?: Probe;
  resources?: Resources;
  securityContext?: SecurityContext;
}

export interface Volume {
  name: string;
  hostPath?: object;
  persistentVolumeClaim?: object;
  emptyDir?: object;
  image?: { reference?: string; pullPolicy?: string };
  secret?: { secretName: string; items?: SecretSource['items'] };
  projected?: { sources?: { serviceAccountToken?: { audience?: string }; secret?: SecretSource }[] };
}

export interface SecretSource {
  name?: string;
  items?: { key: string }[];
}

export interface Toleration {
  key?: string;
  effect?: string;
  tolerationSeconds?: number;
}

export interface PodSpec {
  containers: Container[];
  initContainers?: Container[];
  ephemeralContainers?: Container[];
  volumes?: Volume[];
  imagePullSecrets?: { name: string }[];
  serviceAccountName?: string;
  automountServiceAccountToken?: boolean;
  terminationGracePeriodSeconds?: number;
  restartPolicy?: string;
  nodeName?: string;
  affinity?: {
    podAntiAffinity?: {
      requiredDuringSchedulingIgnoredDuringExecution?: object[];
      preferredDuringSchedulingIgnoredDuringExecution?: object[];
    };
  };
  tolerations?: Toleration[];
  nodeSelector?: StringMap;
  runtimeClassName?: string;
  os?: { name: string };
  hostNetwork?: boolean;
  hostPID?: boolean;
  shareProcessNamespace?: boolean;
  hostname?: string;
  hostnameOverride?: string;
  securityContext?: SecurityContext;
  resources?: Resources;
}

export interface ContainerState {
  waiting?: { reason?: string; message?: string };
  running?: { startedAt?: string | null };
  terminated?: { reason?: string; exitCode: number; startedAt?: string | null; finishedAt?: string | null };
}

export interface ContainerStatus {
  name: string;
  restartCount: number;
  state?: ContainerState;
  lastState?: ContainerState;
}

export interface PodStatus {
  phase?: string;
  reason?: string;
  startTime?: string;
  conditions?: { type: string; status: string; message?: string }[];
  containerStatuses?: ContainerStatus[];
  initContainerStatuses?: ContainerStatus[];
  ephemeralContainerStatuses?: ContainerStatus[];
}

/** A pod template, or a pod at admission, where it has no UID and may have no name. */
export interface PodTemplate {
  metadata?: Metadata;
  spec: PodSpec;
}

export interface Pod extends Namespaced {
  spec: PodSpec;
  status?: PodStatus;
}

export interface Lease extends Namespaced {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    strategy?: string;
  };
}

export interface LabelSelector {
  matchLabels?: StringMap;
  matchExpressions?: {
    key: string;
    operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
    values?: string[];
  }[];
}

export interface OwnerReference {
  apiVersion?: string;
  kind: string;
  name: string;
  uid?: string;
  controller?: boolean;
}
