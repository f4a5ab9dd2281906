/** Every check, in the order in which they run. */
import { servesAdmission } from '../../model/config/schema.ts';
import { checkApiServers } from './checks/api-servers.ts';
import { checkTrust, judgeChain, judgeExpiry } from './checks/certificates.ts';
import { checkChart } from './checks/chart.ts';
import { type Context, installOf } from './checks/context.ts';
import {
  checkFence,
  checkFenceBackup,
  checkFenceEntries,
  checkGate,
  checkProofAccount,
} from './checks/fence.ts';
import { checkImagePull } from './checks/image-pull.ts';
import {
  checkCertManager,
  checkCliVersion,
  checkCrds,
  checkInstalled,
  checkNotInstalled,
  checkReachable,
  checkReplicas,
  judgeVersion,
} from './checks/installation.ts';
import { checkPort } from './checks/port.ts';
import {
  checkControllerRights,
  checkInstallerRights,
  checkNamespaces,
  checkShimRights,
} from './checks/rights.ts';
import { checkTargets } from './checks/targets.ts';
import { checkInjection, checkLeaseEntries, checkStamp, checkWebhooks } from './checks/webhooks.ts';
import type { Check } from './runner.ts';

const REAPPLY = 'Apply the chart or install.yaml again';

const OTHER_PORT = 'Set port to 10260.';

const withoutManifest = ({ manifest }: Context): string | undefined =>
  manifest ? undefined : 'this copy of the CLI has no chart, so pass --manifest';
const withoutPreStop = (context: Context): string | undefined =>
  installOf(context).config.preStop.enabled ? undefined : 'preStop.enabled is false';
const withoutFence = (context: Context): string | undefined =>
  withoutPreStop(context) ?? (installOf(context).config.fence.enabled ? undefined : 'fence.enabled is false');
const withoutWebhook = (context: Context): string | undefined =>
  servesAdmission(installOf(context).config) ? undefined : 'this install needs no webhook';

const CLUSTER: Check<Context>[] = [
  {
    id: 'api-server',
    run: checkReachable,
    remedy: 'Choose the cluster with --context or --kubeconfig, and see that kubectl can reach it.',
  },
  {
    id: 'kubernetes-version',
    needs: ['api-server'],
    run: ({ version = '' }) => Promise.resolve(judgeVersion(version)),
    remedy: 'Upgrade the cluster: the gate is a ValidatingAdmissionPolicy, which needs 1.30.',
  },
];

export const BEFORE_INSTALL: Check<Context>[] = [
  ...CLUSTER,
  {
    id: 'installer-rights',
    needs: ['api-server'],
    run: checkInstallerRights,
    remedy: 'Install as a cluster administrator.',
  },
  {
    id: 'chart',
    needs: ['kubernetes-version', 'installer-rights'],
    skip: withoutManifest,
    run: checkChart,
    remedy: 'See docs/platforms.md.',
  },
  { id: 'port', needs: ['api-server'], skip: withoutManifest, run: checkPort, remedy: OTHER_PORT },
  {
    id: 'cert-manager',
    needs: ['api-server'],
    run: checkCertManager,
    remedy:
      'Install cert-manager, or make a certificate with `lease-handoff certs` and set tls.certManager to false.',
  },
  {
    id: 'no-other-install',
    needs: ['api-server'],
    run: checkNotInstalled,
    remedy: 'A cluster takes one install. Upgrade that one, and test it with check, without --pre.',
  },
];

export const AFTER_INSTALL: Check<Context>[] = [
  ...CLUSTER,
  {
    id: 'install',
    needs: ['api-server'],
    run: checkInstalled,
    remedy: 'Install the chart. Before that, check --pre tells whether the cluster is ready for it.',
  },
  {
    id: 'cli-version',
    needs: ['install'],
    run: checkCliVersion,
    remedy: "Use the CLI of the install's version: another may judge it by the wrong rules.",
  },
  { id: 'crds', needs: ['install'], settles: true, run: checkCrds, remedy: `${REAPPLY}, with its CRDs.` },
  {
    id: 'namespaces',
    needs: ['install'],
    run: checkNamespaces,
    remedy: `Take a namespace that is gone out of the chart's values. For any other: ${REAPPLY.toLowerCase()}, to restore its RoleBinding.`,
  },
  {
    id: 'targets',
    needs: ['install'],
    run: checkTargets,
    remedy:
      "Mend or remove these in the chart's targets, unless their pods are still to come. To see the labels of pods: kubectl get pods -A --show-labels",
  },
  {
    id: 'controller-rights',
    needs: ['install'],
    run: checkControllerRights,
    remedy: `${REAPPLY}, to restore its roles and bindings.`,
  },
  {
    id: 'shim-rights',
    needs: ['install'],
    skip: withoutPreStop,
    run: checkShimRights,
    remedy: `${REAPPLY}, to restore the bindings for the group system:serviceaccounts.`,
  },
  { id: 'port', needs: ['install'], skip: withoutWebhook, run: checkPort, remedy: OTHER_PORT },
  { id: 'replicas', needs: ['install'], settles: true, run: checkReplicas, remedy: `${REAPPLY}.` },
  {
    id: 'certificate',
    needs: ['install'],
    settles: true,
    skip: withoutWebhook,
    run: (context) => checkTrust(context, judgeChain),
    remedy:
      "With cert-manager, describe the install's Certificates, and see that cainjector runs. Without it, run `lease-handoff certs`, replace the Secret, and set tls.caBundle to its ca.crt.",
  },
  {
    id: 'certificate-expiry',
    needs: ['certificate'],
    skip: withoutWebhook,
    run: (context) => checkTrust(context, judgeExpiry),
    remedy:
      "With cert-manager, describe the install's Certificates to see why they were not renewed. Without it, renew with `lease-handoff certs` and replace the Secret.",
  },
  {
    id: 'webhook',
    needs: ['replicas'],
    settles: true,
    skip: withoutWebhook,
    run: checkWebhooks,
    remedy: `${REAPPLY}, to restore its Service and webhook configurations.`,
  },
  {
    id: 'image-pull',
    needs: ['install'],
    skip: (context) =>
      withoutPreStop(context) ??
      (context.pull ? undefined : "you passed --pull skip, so the pull of the shim's image is not proven"),
    run: checkImagePull,
    remedy:
      'Push that image, or mend shim.image or shim.pullPolicy. For a private registry, set shim.pullSecrets, and create each Secret in every namespace that has hooked pods.',
  },
  {
    id: 'injection',
    // The webhook adds no hook where the pull has failed, so this check would fail too.
    needs: ['webhook', 'image-pull'],
    settles: true,
    skip: withoutPreStop,
    run: checkInjection,
    remedy:
      "The API server skipped the webhook or could not call it; its log says why. See that the webhook's selectors cover the namespace, that the caBundle is right, and that no firewall or NetworkPolicy keeps the control plane from the pods' port: a private GKE cluster lets it reach only 443 and 10250, so set port to 10250 or open the firewall. Where it cannot reach pod addresses, set hostNetwork.",
  },
  {
    id: 'lease-webhooks',
    needs: ['webhook'],
    skip: withoutPreStop,
    run: checkLeaseEntries,
    remedy: `${REAPPLY}. Without the stamp, locks are released only after exit. Without the hand-over, a successor is kept out until the old leader's wait has ended.`,
  },
  {
    id: 'stamp',
    needs: ['lease-webhooks'],
    settles: true,
    skip: withoutPreStop,
    run: checkStamp,
    remedy:
      "The API server skipped the entry stamp.lease-handoff.io, or had no answer within 1 s; its log says which. See that the entry's selectors cover the namespace, that its caBundle is right, and that the controller is not short of CPU. Until then, new leaders are released only after exit, and none waits.",
  },
  {
    id: 'fence',
    needs: ['kubernetes-version', 'crds', 'controller-rights'],
    settles: true,
    skip: withoutFence,
    run: checkFence,
    remedy: `${REAPPLY}, to restore the policy and its binding; a running controller creates the Fence. Until then, pre-stop pods are released only after exit.`,
  },
  {
    id: 'fence-backup',
    needs: ['kubernetes-version', 'controller-rights'],
    skip: withoutFence,
    run: checkFenceBackup,
    remedy: `${REAPPLY}. Until then, an API server that restarts may accept a fenced pod's writes for 30 s.`,
  },
  {
    id: 'fence-entries',
    needs: ['crds'],
    skip: withoutFence,
    run: checkFenceEntries,
    remedy: `Give the controller its rights in that namespace again. Or, once the pod has been gone for 30 s, remove its entry: kubectl patch fence default --type merge -p '{"pods": {"POD_UID": null}}'`,
  },
  {
    id: 'proof-account',
    needs: ['controller-rights'],
    skip: withoutFence,
    run: checkProofAccount,
    remedy: `${REAPPLY}, to restore the ConfigMap, Role and RoleBinding lease-handoff-proof, or run check as a user who may impersonate that account. Without them, a pre-stop leader that waits cannot hand over directly.`,
  },
  {
    id: 'api-servers',
    needs: ['replicas'],
    skip: withoutFence,
    run: checkApiServers,
    remedy:
      "Let the controller's pods reach every address in the EndpointSlice default/kubernetes. Where they cannot, a server that lags accepts a fenced pod's writes until it catches up; after-exit does not depend on the fence.",
  },
  {
    id: 'gate',
    needs: ['kubernetes-version', 'install'],
    settles: true,
    skip: withoutPreStop,
    run: checkGate,
    remedy: `${REAPPLY}, to restore the policy and its binding. Until then, no leader waits for its successor.`,
  },
];
