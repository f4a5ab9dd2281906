/**
 * The install's RBAC. The chart renders this table, of which `npm run manifests` gives it a copy, and `check` asks the
 * API server for each right in it. docs/security.md gives the reason for each.
 */
import {
  BACKUP_POLICY,
  ELECTIONS_ROLE,
  FENCE_NAME,
  FENCE_POLICY,
  GATE_POLICY,
  GROUP,
  PRODUCT,
  PROOF_NAME,
  REMOVAL_ROLE,
} from '../names.ts';

/**
 * One namespace, or a list of them that depends on the install. An empty `namespaces` means all.
 * `heartbeats` is kube-node-lease, unless `namespaces` covers that already.
 */
export type Place = 'default' | 'install' | 'namespaces' | 'heartbeats' | 'configMapLocks' | 'endpointsLocks';

/** What the settings can turn on. `fence` and `replacePods` need `preStop` too. */
export type Feature = 'preStop' | 'fence' | 'replacePods' | 'namespaceSelector';

export interface Rule {
  group: string;
  resources: string[];
  verbs: string[];
  /** Limits it to the objects with these names, or to the Namespaces of a place. */
  names?: string[] | Place;
  when?: Feature;
  /** The only namespace in which a cluster-wide right is used. Users who keep their own RBAC may grant it just there. */
  usedIn?: Place;
  /** What is lost without it, if no handover depends on it. */
  loss?: string;
}

export interface Role {
  name: string;
  /** The controller's account, the proof account, or every service account. */
  subject: 'controller' | 'proof' | 'everyone';
  /** It is a Role in each namespace of this place. Without one, or for all namespaces, it is a ClusterRole. */
  place?: Place;
  when?: Feature;
  rules: Rule[];
}

const READ = ['get', 'list', 'watch'];
const RBAC = 'rbac.authorization.k8s.io';
const POLICIES = {
  group: 'admissionregistration.k8s.io',
  resources: ['validatingadmissionpolicies', 'validatingadmissionpolicybindings'],
  names: [FENCE_POLICY, BACKUP_POLICY, GATE_POLICY],
};
const OWN_NAMESPACE = { group: '', resources: ['namespaces'], names: 'install' as const };
const FENCE = { group: GROUP, resources: ['fences'], names: [FENCE_NAME] };

const cluster: Rule[] = [
  { group: GROUP, resources: ['leaders'], verbs: [...READ, 'create', 'patch', 'delete'] },
  {
    group: GROUP,
    resources: ['handoverhistories'],
    verbs: ['get', 'list', 'create', 'patch', 'delete'],
    loss: 'no handover is recorded',
  },
];

const clusterForPreStop: Rule[] = [
  { group: GROUP, resources: ['stepdowns'], verbs: ['list', 'watch', 'create', 'delete'] },
  { ...POLICIES, verbs: ['list', 'watch'] },
  // A wait ends when its node is going down.
  { group: '', resources: ['nodes'], verbs: ['get'] },
  { group: '', resources: ['nodes'], verbs: ['list'], loss: 'shim.delivery: auto never mounts the image' },
];

const clusterForFence: Rule[] = [
  // RBAC cannot limit a create by name.
  { group: GROUP, resources: ['fences'], verbs: ['create'] },
  { ...FENCE, verbs: [...READ, 'patch'] },
  { ...OWN_NAMESPACE, verbs: [...READ, 'patch'] },
  // The addresses of the API servers, each of which must refuse a fenced pod.
  {
    group: 'discovery.k8s.io',
    resources: ['endpointslices'],
    names: ['kubernetes'],
    verbs: ['list', 'watch'],
    usedIn: 'default',
  },
  // This is of use only beside the right to impersonate an account, and that is limited to the proof account.
  {
    group: 'authentication.k8s.io',
    resources: ['userextras/authentication.kubernetes.io/pod-uid'],
    verbs: ['impersonate'],
  },
];

const elections: Rule[] = [
  { group: '', resources: ['pods'], verbs: READ },
  { group: 'coordination.k8s.io', resources: ['leases'], verbs: [...READ, 'patch'] },
  // To see whether a Lease is half of a two-part lock. Only the metadata of the object with its name is asked for.
  { group: '', resources: ['configmaps', 'endpoints'], verbs: ['get'] },
  { group: '', resources: ['events'], verbs: ['create'] },
  {
    group: '',
    resources: ['limitranges'],
    verbs: ['list', 'watch'],
    when: 'preStop',
    loss: "the shim's init container asks for as much as the app",
  },
  { group: '', resources: ['pods'], verbs: ['delete'], when: 'replacePods' },
  { group: 'apps', resources: ['replicasets', 'deployments'], verbs: ['get'] },
  // In a Role, this covers that Role's own namespace.
  { group: '', resources: ['namespaces'], verbs: ['get'] },
];

/**
 * For the finalizers, and the handovers that they wait for. It is a role of its own because a rollback rewrites the others, and it does not depend on
 * `preStop` or `fence` because the replicas that follow a change of those values finish the job.
 */
const removal: Rule[] = [
  // Every release needs it. A leader that exits during an uninstall would otherwise leave its offer shut, and then expire.
  { group: 'authorization.k8s.io', resources: ['subjectaccessreviews'], verbs: ['create'] },
  { ...POLICIES, verbs: ['get', 'patch'] },
  // Whoever patches a binding must be allowed to read its parameter, and to list that kind if the binding has a selector.
  // Once the Fence's CRD is gone, the API server asks for every kind of the group.
  { group: GROUP, resources: ['*'], verbs: ['get', 'list'] },
  { group: '', resources: ['namespaces'], verbs: ['list'] },
  { ...FENCE, verbs: ['patch'] },
  { ...OWN_NAMESPACE, verbs: ['get', 'patch'] },
  { group: '', resources: ['serviceaccounts'], names: [PRODUCT], verbs: ['get', 'patch'], usedIn: 'install' },
  // RBAC lets nobody put a right into a role that they do not have.
  {
    group: RBAC,
    resources: ['clusterroles', 'clusterrolebindings'],
    names: [ELECTIONS_ROLE, REMOVAL_ROLE],
    verbs: ['get', 'patch'],
  },
  { group: RBAC, resources: ['roles', 'rolebindings'], names: [ELECTIONS_ROLE], verbs: ['list', 'patch'] },
];

const config: Rule[] = [
  {
    group: '',
    resources: ['configmaps'],
    names: [PRODUCT],
    verbs: ['list', 'watch'],
    loss: 'a change of targets needs a restart',
  },
  {
    group: '',
    resources: ['events'],
    verbs: ['create'],
    loss: 'settings that are not valid are only logged',
  },
];

/** Each `wake` rule adds a role with these verbs on its resource. */
export const WAKE_VERBS = ['list', 'patch'];

export const INSTALL_ROLES: Role[] = [
  {
    name: PRODUCT,
    subject: 'controller',
    rules: [
      ...cluster,
      ...clusterForPreStop.map((rule): Rule => ({ ...rule, when: 'preStop' })),
      ...clusterForFence.map((rule): Rule => ({ ...rule, when: 'fence' })),
    ],
  },
  { name: REMOVAL_ROLE, subject: 'controller', rules: removal },
  { name: ELECTIONS_ROLE, subject: 'controller', place: 'namespaces', rules: elections },
  { name: `${PRODUCT}-config`, subject: 'controller', place: 'install', rules: config },
  {
    name: `${PRODUCT}-heartbeats`,
    subject: 'controller',
    place: 'heartbeats',
    when: 'replacePods',
    rules: [
      {
        group: 'coordination.k8s.io',
        resources: ['leases'],
        verbs: ['list'],
        loss: 'a leader on a lost node is not replaced',
      },
    ],
  },
  {
    name: `${PRODUCT}-namespace-labels`,
    subject: 'controller',
    when: 'namespaceSelector',
    rules: [{ group: '', resources: ['namespaces'], names: 'namespaces', verbs: ['list', 'watch'] }],
  },
  {
    name: `${PRODUCT}-configmap-locks`,
    subject: 'controller',
    place: 'configMapLocks',
    rules: [{ group: '', resources: ['configmaps'], verbs: [...READ, 'patch'] }],
  },
  {
    name: `${PRODUCT}-endpoints-locks`,
    subject: 'controller',
    place: 'endpointsLocks',
    rules: [{ group: '', resources: ['endpoints'], verbs: [...READ, 'patch'] }],
  },
  {
    name: `${PRODUCT}-shim`,
    subject: 'everyone',
    when: 'preStop',
    // The hook reads its Leader with the app's token. Without list, a reader must know the pod's UID.
    rules: [{ group: GROUP, resources: ['leaders'], verbs: ['get'] }],
  },
  {
    name: `${PRODUCT}-fence-reader`,
    subject: 'everyone',
    when: 'fence',
    // An aggregated API server runs the policy too, and watches its parameter with its own account. If it could
    // not, every write to it would wait a second for that watch, and then pass.
    rules: [{ group: GROUP, resources: ['fences'], verbs: ['list', 'watch'] }],
  },
  {
    name: `${PRODUCT}-prover`,
    subject: 'controller',
    place: 'install',
    when: 'fence',
    rules: [{ group: '', resources: ['serviceaccounts'], names: [PROOF_NAME], verbs: ['impersonate'] }],
  },
  {
    name: PROOF_NAME,
    subject: 'proof',
    place: 'install',
    when: 'fence',
    rules: [{ group: '', resources: ['configmaps'], names: [PROOF_NAME], verbs: ['patch'] }],
  },
];
